// One keyword or ban, and the dialog that holds its options.

import { $ } from "./dom.js";
import { pieces, range, setRange, text, unlessEmpty } from "./values.js";

const asObject = (clause) => (clause.text === undefined ? { text: clause } : clause);
export const textsOf = (clause) => [asObject(clause).text].flat();
export const oneOrAll = (texts) => (texts.length === 1 ? texts[0] : texts);

export async function edited(clause, counted) {
  const dialog = $("clause");
  const old = asObject(clause);
  $("clause-text").value = textsOf(clause).join("\n");
  $("clause-inflect").value = old.pos ?? old.inflect ?? "";
  $("clause-case").value = old.case ?? "";
  $("clause-whole").checked = old.whole_word ?? true;
  $("clause-count").hidden = !counted;
  setRange("clause-count", old.count);
  setRange("clause-position", old.position);
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((closed) => dialog.addEventListener("close", closed, { once: true }));

  const texts = pieces($("clause-text").value, "\n");
  if (dialog.returnValue !== "save" || !texts.length) return clause;
  const forms = text("clause-inflect");
  const options = unlessEmpty({
    ...(forms === "true" || forms === "false" ? { inflect: forms === "true" } : { pos: forms }),
    case: text("clause-case"),
    whole_word: $("clause-whole").checked && undefined,
    count: range("clause-count"),
    position: range("clause-position"),
  });
  return options ? { text: oneOrAll(texts), ...options } : oneOrAll(texts);
}
