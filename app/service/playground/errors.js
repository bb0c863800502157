// Errors appear beside the field at fault, and call it and any other field by its label.

import { Refusal } from "./api.js";
import { $, capitalised, html } from "./dom.js";

const CONTROLS = "input, textarea, select";
const QUOTED_OR_NAME = /(?<!\w)(?:'[^']*'|"[^"]*")|(?:constraints\.)?\b([a-z_]+)((?:\[\d+\])*)/g;
// These messages list fields. In any other, a plain word such as "words" is only a word.
const LISTS_FIELDS = /no text meets|^applies only when/;

const fieldOf = (param) => document.querySelector(`[data-param="${CSS.escape(param)}"]`);
const labelOf = (field) => field.dataset.label ?? field.querySelector("label, legend").textContent.trim();

export function clearError() {
  $("error")?.remove();
  for (const node of document.querySelectorAll("[aria-invalid], .faulty")) {
    node.removeAttribute("aria-invalid");
    describe(node);
    node.classList.remove("faulty");
  }
}

/** The error joins the hints that describe a control. */
function describe(node, ...more) {
  const ids = (node.getAttribute("aria-describedby") ?? "").split(" ").filter((id) => id && id !== "error");
  node.setAttribute("aria-describedby", [...more, ...ids].join(" "));
}

/** Where `param`, such as constraints.words.max or constraints.include[1], is in the form. */
function locate(param, sent) {
  const [, name = "", place, rest = ""] = /^((?:constraints\.)?\w+)(?:\[(\d+)\])?\.?(.*)/s.exec(param ?? "") ?? [];
  const field = name && fieldOf(name);
  if (!field) return {};
  const end = field.querySelector(`#${CSS.escape(`${name.split(".").at(-1)}-${rest}`)}`);
  const control = end ?? field.querySelector(CONTROLS);
  if (end) return { field, control, title: end.getAttribute("aria-label") };
  const entry = name.split(".").reduce((value, key) => value?.[key], sent)?.[place];
  const words = field.querySelector(".code") ? undefined : [entry?.text ?? entry].flat().find((it) => typeof it === "string");
  const options = rest && words && fieldOf(`clause.${rest.split(".")[0]}`);
  const within = words ? [`“${words.length > 30 ? `${words.slice(0, 30)}…` : words}”`, options && labelOf(options)]
    : field.querySelector(".code") ? [place && `item ${Number(place) + 1}`, rest && `at ${rest}`] : [];
  return { field, control, chip: field.querySelectorAll("li")[place], title: [labelOf(field), ...within].filter(Boolean).join(", ") };
}

/** The message with labels for the API's names, and the places that it names. */
function reworded(message) {
  const named = [];
  const text = message.replace(" (context_length_exceeded)", "").replace(QUOTED_OR_NAME, (whole, name, place) => {
    if (!name || !(name.includes("_") || place || LISTS_FIELDS.test(message))) return whole;
    const found = [`constraints.${name}`, name].map((param) => locate(param + place)).find(({ field }) => field);
    if (!found) return whole;
    named.push(found);
    return `“${labelOf(found.field)}”`;
  });
  return [text, named];
}

export function inWords(error) {
  if (!(error instanceof Refusal)) return `The server cannot be reached: ${error.message}`;
  const [text, named] = reworded(error.message);
  const { field, title = error.param?.replaceAll("_", " ") } = locate(error.param, error.sent);
  return capitalised(title && !named.some((it) => it.field === field) ? `${title}: ${text}` : text);
}

/** An error of no one field goes under the buttons. */
export function showError(error) {
  clearError();
  const own = locate(error.param, error.sent);
  const field = own.field ?? $("actions");
  field.append(html("p", { id: "error", class: "error", role: "alert" }, inWords(error)));
  field.hidden = false;
  for (const { field, control, chip } of [own, ...reworded(error.message)[1]].filter(({ field }) => field)) {
    field.closest("details")?.setAttribute("open", "");
    chip?.classList.add("faulty");
    control.setAttribute("aria-invalid", "true");
    describe(control, "error");
  }
  own.control?.focus();
  $("error").scrollIntoView({ block: "nearest" });
}
