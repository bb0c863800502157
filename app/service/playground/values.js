// Inputs as JSON values. An empty input is undefined, which JSON leaves out.

import { $ } from "./dom.js";

export const text = (id) => $(id).value || undefined;

/** What is no number goes as it was typed, and the server's error then names the field. */
export function number(id) {
  const typed = $(id).value.trim();
  if (!typed) return undefined;
  return Number.isFinite(Number(typed)) ? Number(typed) : typed;
}

export const range = (id) => unlessEmpty({ min: number(`${id}-min`), max: number(`${id}-max`) });

export function setRange(id, bounds) {
  for (const end of ["min", "max"]) $(`${id}-${end}`).value = bounds?.[end] ?? "";
}

export const unlessEmpty = (object) => (Object.values(object).some((value) => value !== undefined) ? object : undefined);
