// Errors appear beside the field at fault.

import { $, html } from "./dom.js";

export function clearError() {
  $("error")?.remove();
  for (const node of document.querySelectorAll("[aria-invalid], .faulty")) {
    for (const name of ["aria-invalid", "aria-describedby"]) node.removeAttribute(name);
    node.classList.remove("faulty");
  }
}

/** An error of no one field goes under the buttons. */
export function showError({ message, param }) {
  clearError();
  const [, name = "", place] = /^((?:constraints\.)?\w+)(?:\[(\d+)\])?/.exec(param ?? "") ?? [];
  const own = $("request").querySelector(`[data-param="${name}"]`);
  const field = own ?? $("request").querySelector('[data-param=""]');
  const exact = own && (param === name || (param === `${name}[${place}]` && field.querySelector("li")));
  field.append(html("p", { id: "error", class: "error", role: "alert" }, exact || !param ? message : `${param}: ${message}`));
  field.hidden = false;
  field.closest("details")?.setAttribute("open", "");
  field.querySelectorAll("li")[place]?.classList.add("faulty");
  const input = field.querySelector("input, textarea, select");
  input?.setAttribute("aria-invalid", "true");
  input?.setAttribute("aria-describedby", "error");
  input?.focus();
  $("error").scrollIntoView({ block: "nearest" });
}
