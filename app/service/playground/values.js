// Inputs as JSON values. An empty input is undefined, which JSON leaves out.

import { $ } from "./dom.js";

export const text = (id) => $(id).value || undefined;

/** An integer that JavaScript would round keeps its digits. */
export const parseJson = (json) =>
  JSON.parse(json, (_, value, { source = "" } = {}) => (/^-?\d{16,}$/.test(source) ? JSON.rawJSON(source) : value));

/** JSON with a space after each comma and colon. */
export const oneLine = (value) => JSON.stringify(value).replace(/"(?:[^"\\]|\\.)*"|[,:]/g, (it) => (it[1] ? it : `${it} `));

/** What is no number goes as it was typed, and the server's error then names the field. */
export function number(id) {
  const typed = $(id).value.trim();
  if (!typed) return undefined;
  if (/^[1-9]\d*$/.test(typed)) return parseJson(typed);
  // In much of the world, a phone's decimal keypad has only a comma.
  const value = Number($(id).inputMode === "decimal" ? typed.replace(",", ".") : typed.replace(/(?<=\d),(?=\d{3}\b)/g, ""));
  return Number.isFinite(value) ? value : typed;
}

export const pieces = (typed, separator) => typed.split(separator).map((piece) => piece.trim()).filter(Boolean);

export function list(id, separator = "\n") {
  const items = pieces($(id).value, separator);
  return items.length ? [...new Set(items)] : undefined;
}

export const range = (id) => unlessEmpty({ min: number(`${id}-min`), max: number(`${id}-max`) });

export function setRange(id, bounds) {
  for (const end of ["min", "max"]) $(`${id}-${end}`).value = bounds?.[end] ?? "";
}

export const unlessEmpty = (object) => (Object.values(object).some((value) => value !== undefined) ? object : undefined);
