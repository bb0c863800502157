// p(α | prefix) after each token, on a log scale.

import { $, html, svg } from "./dom.js";

const [LEFT, RIGHT, TOP, HEIGHT, LABELS, NARROWEST] = [52, 16, 12, 190, 70, 15]; // pixels
const shown = (p) => (p >= 0.001 ? p.toPrecision(3) : p.toExponential(1));
const label = (text) => text.replaceAll("\n", "⏎").trim() || (text ? "␣" : "…");
let points = [];

/** `matched[i]` says whether the text's code point i is part of a match. */
export function showChances(response, matched) {
  let end = 0;
  const tokens = response.choices[0].explain.map((token) => {
    const start = end;
    end += [...token.text].length;
    return { ...token, p: token.constraint_probability, match: matched.slice(start, end).includes(true) };
  });
  points = [{ text: "(start)", p: Math.exp(response.constraint_logprob) }, ...tokens];
  const cells = (token) => [label(token.text), ...[token.p, token.lm_probability, token.guided_probability].map(shown)];
  $("tokens").replaceChildren(...tokens.map((token) => html("tr", {}, ...cells(token).map((cell) => html("td", {}, cell)))));
  $("chances").hidden = false;
  draw();
}

function draw() {
  if (!points.length) return;
  const logs = points.map(({ p }) => Math.log10(Math.max(p, 1e-60)));
  const stride = Math.max(Math.ceil(-Math.min(...logs) / 5), 1); // powers of ten between grid lines
  const depth = stride * Math.max(Math.ceil(-Math.min(...logs) / stride), 1);
  const gaps = Math.max(points.length - 1, 1);
  const width = Math.max($("plot").clientWidth, LEFT + RIGHT + NARROWEST * gaps);
  const x = (at) => LEFT + ((width - LEFT - RIGHT) * at) / gaps;
  const y = (log) => TOP - (HEIGHT * log) / depth;

  const grid = Array.from({ length: depth / stride + 1 }, (_, line) => -line * stride).flatMap((log) => [
    svg("line", { class: "grid", x1: LEFT, x2: width - RIGHT, y1: y(log), y2: y(log) }),
    svg("text", { x: LEFT - 10, y: y(log) + 4, "text-anchor": "end" }, log ? `1e${log}` : "1"),
  ]);
  const marks = points.flatMap(({ text, p, match }, at) => {
    const kind = match ? { class: "match" } : {};
    const place = `translate(${x(at) + 4} ${TOP + HEIGHT + 14}) rotate(-55)`;
    return [
      svg("circle", { ...kind, cx: x(at), cy: y(logs[at]), r: match ? 5 : 3 }, svg("title", {}, `${label(text)}: ${shown(p)}`)),
      svg("text", { ...kind, transform: place, "text-anchor": "end" }, label(text)),
    ];
  });
  const line = svg("polyline", { points: logs.map((log, at) => `${x(at)},${y(log)}`).join(" ") });
  const summary = `From ${shown(points[0].p)} at the start to ${shown(points.at(-1).p)} at the end`;
  $("plot").replaceChildren(svg("svg", { width, height: TOP + HEIGHT + LABELS, role: "img", "aria-label": summary }, ...grid, line, ...marks));
}

// It is also drawn when the chat gives way to it, since a hidden plot has no width.
new ResizeObserver(() => requestAnimationFrame(draw)).observe($("plot"));
