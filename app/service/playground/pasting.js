// Pasted lists go to the server's reader of word lists, so they are read as files are on the command line.

import { Refusal, json } from "./api.js";
import { $, capitalised, counted, html } from "./dom.js";

let reading = Promise.resolve();

/** Settles once all that was pasted is in the form. */
export const pastesRead = () => reading;

/** Says under a box how its list was read, until the box changes. */
export function pasteNote(input) {
  const note = html("p", { class: "note", "aria-live": "polite" });
  input.closest(".field").append(note);
  input.addEventListener("input", () => note.replaceChildren());
  return note;
}

/** Hands `take` the entries, each a list of alternatives. Lists are taken in the order in which they came. */
export function readList(text, note, take, refused) {
  const read = async () => {
    const { entries, notes } = await json("pasted", { text });
    take(entries);
    note.textContent = [`read ${counted(entries.length, "entry", "entries")}`, ...notes].map((it) => `${capitalised(it)}.`).join(" ");
  };
  const blame = (error) => {
    const ofList = error instanceof Refusal && error.param !== "key";
    refused(ofList ? new Refusal({ message: error.message, param: note.parentElement.dataset.param }) : error);
  };
  reading = reading.then(read).catch(blame);
}

/** For a box that takes one entry a line. What the reader is unsure of stays as it was pasted. */
export function spreadPastes(id) {
  const [box, note] = [$(id), pasteNote($(id))];
  box.addEventListener("paste", (event) => {
    const text = event.clipboardData.getData("text/plain").replace(/\r\n?/g, "\n");
    const [start, others] = [box.selectionStart, box.value.length > box.selectionEnd - box.selectionStart];
    if (others && !/[\n\t]|^\s*["“[]/.test(text)) return; // one more entry, which may hold a comma
    const spread = (entries) => {
      const lines = entries.map((texts) => texts.join("|")).join("\n");
      const [before, after] = [/^\s*\n/.test(text), /\n\s*$/.test(text)].map((breaks) => (breaks ? "\n" : ""));
      if (box.value.startsWith(text, start)) box.setRangeText(before + lines + after, start, start + text.length);
    };
    readList(text, note, spread, () => {});
  });
}
