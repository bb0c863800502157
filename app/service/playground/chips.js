// A list of clauses, as chips. A chip opens the dialog that holds its options.

import { edited, oneOrAll, textsOf } from "./clause.js";
import { $, button, counted, html, say } from "./dom.js";
import { clearError, showError } from "./errors.js";
import { pasteNote, pastesRead, readList } from "./pasting.js";
import { pieces } from "./values.js";

const SHOWN = 12; // chips of a folded list, as in style.css
// A typed entry runs to the next comma, but for one in quotation marks or in a number such as 1,000.
const ENTRY = /(?:^\s*"[^"]*"?|^\s*“[^”]*”?|(?<=\d),(?=\d{3}\b)|[^,])*/;
const [LINES, ONE_LINE_LIST] = [/[\n\t]/, /[,;，、]|^\s*["'“‘[]/];

export class Chips {
  #clauses = [];
  #refusal; // of the list that went back in the box

  constructor(id) {
    this.input = $(id);
    this.list = this.input.previousElementSibling;
    this.fold = button("", () => (this.list.classList.toggle("folded"), this.#count()));
    this.tools = html("p", { class: "tools", hidden: "" }, this.fold, button("Remove all", () => (this.set(), this.input.focus())));
    this.input.parentElement.after(this.tools);
    this.note = pasteNote(this.input);
    this.#count();
    this.input.addEventListener("input", (event) => event.isComposing || this.#typed(event));
    this.input.addEventListener("compositionend", (event) => this.#typed(event));
    this.input.addEventListener("keydown", (event) => {
      if (event.isComposing) return;
      if (event.key === "Enter") {
        event.preventDefault();
        this.#commit();
      } else if (event.key === "Backspace" && !this.input.value && !event.repeat && this.#clauses.length) {
        this.#remove(this.#clauses.length - 1);
      }
    });
  }

  get clauses() {
    return this.#clauses;
  }

  set(clauses = []) {
    this.#clauses = clauses;
    this.note.replaceChildren();
    this.list.replaceChildren(...clauses.map((clause, at) => this.#chip(clause, at)));
    this.#count();
    this.list.dispatchEvent(new Event("input", { bubbles: true })); // as any other control does
  }

  /** What is still being typed or pasted counts too. */
  async read() {
    this.#commit();
    await pastesRead();
    if (this.#refusal) throw this.#refusal;
    return this.#clauses.length ? this.#clauses : undefined;
  }

  /** Makes chips of all that is still in the box. */
  #commit() {
    this.#refusal = undefined;
    if (LINES.test(this.input.value.trim())) this.#readList();
    else this.#split(true);
  }

  /** A phone's keyboard names no keys, so the text is what counts. Lines that were not pasted wait for Enter. */
  #typed({ inputType }) {
    const { value } = this.input;
    const pasted = inputType === "insertFromPaste" || inputType === "insertFromDrop";
    if (inputType === "insertLineBreak") this.#commit();
    else if (pasted && (LINES.test(value) || ONE_LINE_LIST.test(value))) this.#readList();
    else if (!LINES.test(value)) this.#split(false);
  }

  /** Unless `all`, the last entry stays in the box, since it is still being typed. */
  #split(all) {
    let [rest, entries] = [this.input.value, []];
    while (rest) {
      const [entry] = ENTRY.exec(rest);
      const undecided = entry === rest || /^\d,\d{0,2}$/.test(rest.slice(entry.length - 1));
      if (undecided && !all) break;
      entries.push(pieces(entry.trim().replace(/^["“](.+)["”]$/, "$1"), "|"));
      rest = rest.slice(entry.length + 1).trimStart();
    }
    if (!entries.length) return;
    this.input.value = rest;
    this.#add(entries);
  }

  /** A list that is refused goes back in the box, to be mended there. */
  #readList() {
    const text = this.input.value;
    this.input.value = "";
    if (!text.trim()) return;
    const refused = (error) => {
      this.input.value = [text, this.input.value].filter(Boolean).join("\n");
      showError((this.#refusal = error));
    };
    readList(text, this.note, (entries) => this.#add(entries), refused);
  }

  #add(entries) {
    if (this.input.hasAttribute("aria-invalid")) clearError();
    const added = entries.map((texts) => texts.filter(Boolean)).filter((texts) => texts.length).map(oneOrAll);
    if (!added.length) return;
    this.set([...this.#clauses, ...added]);
    say(`Added ${added.slice(0, SHOWN).map(nameOf).join(", ")}.`, "news");
  }

  #remove(at) {
    say(`Removed ${nameOf(this.#clauses[at])}.`, "news");
    this.set(this.#clauses.toSpliced(at, 1));
  }

  #count() {
    this.input.placeholder = this.#clauses.length ? "Add more" : "Type a word, or paste a list";
    this.tools.hidden = this.#clauses.length <= SHOWN;
    const folded = this.list.classList.contains("folded");
    this.fold.textContent = folded ? `Show all ${counted(this.#clauses.length, "entry", "entries")}` : `Show the last ${SHOWN}`;
  }

  #chip(clause, at) {
    const name = nameOf(clause);
    const edit = async () => {
      this.set(this.#clauses.with(at, await edited(clause, this.input.id === "include")));
      this.list.children[at].firstChild.focus();
    };
    const remove = ({ detail: clicks }) => {
      this.#remove(at);
      if (!clicks) this.input.focus(); // after a tap, this would raise a phone's keyboard
    };
    return html(
      "li",
      {},
      button(clause.text === undefined ? name : `${name} …`, edit, { "aria-label": `Options for ${name}` }),
      button("×", remove, { "aria-label": `Remove ${name}` }),
    );
  }
}

const nameOf = (clause) => textsOf(clause).join(" | ");
