// A page comes back whole after Back or a reload, until its tab is closed. The key is never stored.

import { offerModel } from "./models.js";

const controls = () => [...document.querySelectorAll("main :is(input, textarea, select, details):not([type=password], [type=file])")].filter(({ id }) => id);
const propertyOf = (node) => (node.matches("details") ? "open" : node.matches("[type=checkbox], [type=radio]") ? "checked" : "value");

const inputs = {
  save: () => Object.fromEntries(controls().map((node) => [node.id, node[propertyOf(node)]])),
  load(saved) {
    offerModel(saved.model);
    for (const node of controls().filter(({ id }) => id in saved)) node[propertyOf(node)] = saved[node.id];
  },
};

/** Each of `parts` has `save` and `load`, for what the page holds beside its controls. */
export function remember(parts = {}) {
  const all = Object.entries({ inputs, ...parts });
  const save = () => sessionStorage.setItem(location.pathname, JSON.stringify(Object.fromEntries(all.map(([name, part]) => [name, part.save()]))));
  const load = () => {
    const saved = JSON.parse(sessionStorage.getItem(location.pathname));
    if (saved) for (const [name, part] of all) part.load(saved[name]);
  };
  unlessRefused(load);
  addEventListener("pagehide", () => unlessRefused(save));
  document.addEventListener("visibilitychange", () => unlessRefused(save)); // a phone discards hidden tabs unannounced
}

/** Storage may be switched off or full, or hold what another release wrote. The page works without it. */
function unlessRefused(action) {
  try {
    action();
  } catch (error) {
    console.warn(error);
  }
}
