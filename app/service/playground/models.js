// The choice of model. It is the first call that a page makes, so it also finds out whether a key is needed.

import { call } from "./api.js";
import { $, html } from "./dom.js";
import { clearError, showError } from "./errors.js";

export function offerModel(name) {
  if (![...$("model").options].some((option) => option.value === name)) $("model").append(html("option", { value: name }, name));
}

export async function listModels() {
  try {
    const { data } = await (await call("v1/models")).json();
    $("model").options[0].text = `The server's default (${data[0].id})`;
    for (const model of data.filter(({ task }) => !task)) offerModel(model.id);
    if ($("key").hasAttribute("aria-invalid")) clearError();
  } catch (error) {
    showError(error);
  }
}

let typing;
$("key").addEventListener("input", () => (clearTimeout(typing), (typing = setTimeout(listModels, 500))));
