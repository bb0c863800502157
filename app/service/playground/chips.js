// A list of clauses, as chips. A chip opens the dialog that holds its options.

import { $, button, html } from "./dom.js";
import { range, setRange, text, unlessEmpty } from "./values.js";

const asObject = (clause) => (clause.text === undefined ? { text: clause } : clause);
const textsOf = (clause) => [asObject(clause).text].flat();
const pieces = (typed, separator) => typed.split(separator).map((piece) => piece.trim()).filter(Boolean);
const oneOrAll = (texts) => (texts.length === 1 ? texts[0] : texts);

export class Chips {
  #clauses = [];

  constructor(id) {
    this.input = $(id);
    this.list = this.input.previousElementSibling;
    this.input.addEventListener("keydown", (event) => {
      if (event.isComposing) return;
      if ((event.key === "Enter" || event.key === ",") && this.input.value.trim()) {
        event.preventDefault();
        this.read();
      } else if (event.key === "Backspace" && !this.input.value && !event.repeat) {
        this.set(this.#clauses.slice(0, -1));
      }
    });
  }

  /** What is still being typed counts too. */
  read() {
    const typed = pieces(this.input.value, ",").map((entry) => pieces(entry, "|"));
    if (typed.length) this.set([...this.#clauses, ...typed.filter((texts) => texts.length).map(oneOrAll)]);
    return this.#clauses.length ? this.#clauses : undefined;
  }

  set(clauses = []) {
    this.input.value = "";
    this.#show(clauses);
  }

  #show(clauses) {
    this.#clauses = clauses;
    this.list.replaceChildren(...clauses.map((clause, at) => this.#chip(clause, at)));
  }

  #chip(clause, at) {
    const name = textsOf(clause).join(" | ");
    const edit = async () => {
      this.#show(this.#clauses.with(at, await edited(clause, this.input.id === "include")));
      this.list.children[at].firstChild.focus();
    };
    const remove = () => {
      this.#show(this.#clauses.toSpliced(at, 1));
      this.input.focus();
    };
    return html(
      "li",
      {},
      button(clause.text === undefined ? name : `${name} …`, edit, { "aria-label": `Options for ${name}` }),
      button("×", remove, { "aria-label": `Remove ${name}` }),
    );
  }
}

async function edited(clause, counted) {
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
