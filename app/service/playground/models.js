// The choice of model. It is the first call that a page makes, so it also finds out whether a key is needed.

import { json } from "./api.js";
import { $, html } from "./dom.js";
import { clearError, showError } from "./errors.js";

let served = []; // the server's default first

/** The entry of a model, or of the server's default. */
export const modelNamed = (name) => (name ? served.find(({ id }) => id === name) : served[0]);

export function offerModel(name) {
  if (![...$("model").options].some((option) => option.value === name)) $("model").append(html("option", { value: name }, name));
}

export function setModel(name) {
  offerModel(name);
  $("model").value = name;
}

export async function listModels() {
  try {
    served = (await json("v1/models")).data;
    $("model").options[0].text = `The server's default (${served[0].id})`;
    for (const model of served.filter(({ task }) => !task)) offerModel(model.id);
    if ($("key").hasAttribute("aria-invalid")) clearError();
    $("model").dispatchEvent(new Event("listed"));
  } catch (error) {
    showError(error);
  }
}

let typing;
$("key").addEventListener("input", () => (clearTimeout(typing), (typing = setTimeout(listModels, 300))));
