// A finished text, with its keywords highlighted and the parts that the constraints dictated underlined.

import { html } from "./dom.js";

const length = (text) => [...text].length; // the server counts code points, where JavaScript counts UTF-16 units

/** Whether each code point of the text lies in one of `spans`. */
export const covered = (text, spans) => [...text].map((_, at) => spans.some(({ start, end }) => start <= at && at < end));

function dictated({ text, pieces = [] }, { sequence = [], starts_with: opening = "", ends_with: ending = "" }) {
  const [first, last] = [length(text) - length(text.trimStart()), length(text)];
  const spans = [{ start: first, end: first + length(opening.trimStart()) }, { start: last - length(ending), end: last }];
  let end = 0;
  for (const [at, piece] of pieces.entries()) {
    const start = end;
    end += length(piece);
    if (typeof sequence[at] === "string") spans.push({ start, end });
  }
  return spans;
}

export function marked(choice, constraints = {}) {
  const characters = [...choice.text];
  const [matched, given] = [choice.matches, dictated(choice, constraints)].map((spans) => covered(choice.text, spans));
  const tags = characters.map((_, at) => (matched[at] ? "mark" : given[at] ? "u" : "span"));
  const starts = [...tags.keys()].filter((at) => tags[at] !== tags[at - 1]);
  const runs = starts.map((at, place) => html(tags[at], {}, characters.slice(at, starts[place + 1]).join("")));
  return constraints.json_schema === undefined ? runs : [html("code", {}, ...runs)];
}
