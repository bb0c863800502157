// The form's constraints and settings, as the fields of a request.

import { Refusal } from "./api.js";
import { Chips } from "./chips.js";
import { $ } from "./dom.js";
import { pastesRead, spreadPastes } from "./pasting.js";
import { list, number, oneLine, parseJson, range, setRange, text, unlessEmpty } from "./values.js";

const CHIPS = { include: new Chips("include"), exclude: new Chips("exclude") };
const SWITCHES = ["ordered", "inflect"];
const RANGES = ["words", "sentences", "characters"];
const PATTERNS = ["case", "starts_with", "ends_with", "regex"];
const JSONS = ["any_of", "not", "json_schema", "sequence"];
const LISTS = { choice: /\n/, vocabulary: /[\s;|]|(?<!\d),|,(?!\d{3}\b)/ }; // with what parts their items
const NUMBERS = ["max_tokens", "beams", "temperature", "seed", "strength"];

const each = (ids, read) => Object.fromEntries(ids.map((id) => [id, read(id)]));

function json(id) {
  try {
    return $(id).value.trim() ? parseJson($(id).value) : undefined;
  } catch (error) {
    throw new Refusal({ message: `not valid JSON: ${error.message}`, param: `constraints.${id}` });
  }
}

export async function readForm() {
  const [include, exclude] = await Promise.all([CHIPS.include.read(), CHIPS.exclude.read()]);
  await pastesRead(); // in the boxes of LISTS too
  const constraints = unlessEmpty({
    include,
    exclude,
    ...each(SWITCHES, (id) => $(id).checked || undefined),
    ...each(RANGES, range),
    ...each(PATTERNS, text),
    ...each(JSONS, json),
    ...each(Object.keys(LISTS), (id) => list(id, LISTS[id])),
  });
  return { ...each(["model", "decoding"], text), constraints, ...each(NUMBERS, number) };
}

/** The model is left to `switchModel`. */
export function fillForm(request) {
  const rule = request.constraints;
  for (const [id, chips] of Object.entries(CHIPS)) chips.set(rule[id]), (chips.input.value = "");
  for (const id of SWITCHES) $(id).checked = rule[id] ?? false;
  for (const id of RANGES) setRange(id, rule[id]);
  for (const id of PATTERNS) $(id).value = rule[id] ?? "";
  for (const id of JSONS) $(id).value = rule[id] ? oneLine(rule[id]) : "";
  for (const id in LISTS) $(id).value = rule[id]?.join(id === "choice" ? "\n" : " ") ?? "";
  for (const note of $("request").querySelectorAll("textarea ~ .note")) note.replaceChildren();
  for (const id of ["suffix", "decoding", ...NUMBERS]) $(id).value = request[id] ?? "";
  // Nothing is in force unseen.
  for (const group of $("request").querySelectorAll("details")) {
    group.open = [...group.querySelectorAll("input, textarea, select")].some((input) => input.value);
  }
}

export const chips = {
  save: () => each(Object.keys(CHIPS), (id) => CHIPS[id].clauses),
  load: (saved) => Object.entries(CHIPS).forEach(([id, chips]) => chips.set(saved[id])),
};

Object.keys(LISTS).forEach(spreadPastes);
