// One metric of a training job, step by step.

import { html, svg } from "./dom.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [260, 130, 54, 8, 8, 20];
const shown = (value) => (value && Math.abs(value) < 0.01 ? value.toExponential(1) : String(Number(value.toFixed(3))));

/** `points` are [step, value], in order. */
export function curve(name, points) {
  const [steps, values] = [0, 1].map((axis) => points.map((point) => point[axis]));
  const [first, last, low, high] = [steps[0], steps.at(-1), Math.min(...values), Math.max(...values)];
  const x = (step) => LEFT + ((WIDTH - LEFT - RIGHT) * (step - first)) / (last - first || 1);
  const y = (value) => TOP + ((HEIGHT - TOP - BOTTOM) * (high - value)) / (high - low || 1);
  const title = name.replaceAll("_", " ");
  const summary = `${title}: from ${shown(values[0])} at step ${first} to ${shown(values.at(-1))} at step ${last}`;
  const picture = svg(
    "svg",
    { class: "plot", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": summary },
    ...[low, high].flatMap((value) => [
      svg("line", { class: "grid", x1: LEFT, x2: WIDTH - RIGHT, y1: y(value), y2: y(value) }),
      svg("text", { x: LEFT - 6, y: y(value) + 4, "text-anchor": "end" }, shown(value)),
    ]),
    svg("text", { x: LEFT, y: HEIGHT - 4 }, `step ${first}`),
    svg("text", { x: WIDTH - RIGHT, y: HEIGHT - 4, "text-anchor": "end" }, String(last)),
    svg("polyline", { points: points.map(([step, value]) => `${x(step)},${y(value)}`).join(" ") }),
    svg("circle", { cx: x(last), cy: y(values.at(-1)), r: 3 }),
  );
  return html("figure", {}, html("figcaption", {}, `${title} ${shown(values.at(-1))}`), picture);
}
