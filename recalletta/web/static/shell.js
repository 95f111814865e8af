// The bar at the side, or on a narrow screen at the top.

import { remembered } from "./api.js";
import { fill, h } from "./dom.js";
import { address, number } from "./format.js";
import { icon } from "./icons.js";
import { button, dot, segments } from "./parts.js";

const PLACES = {
  overview: "Overview",
  search: "Search",
  context: "Context",
  rules: "Rules",
  kb: "Knowledge",
  health: "Health",
  forget: "Forget",
};
const THEMES = ["system", "light", "dark"];

const count = h("span.count");
const monitor = h("a.monitor", { href: address("health") });
const links = Object.entries(PLACES).map(([name, label]) => {
  const end = { rules: count, search: h("kbd", { "aria-hidden": "true" }, "/") }[name];
  return h("a", { href: address(name), "data-place": name }, icon(name), h("span", label), end);
});

export function build() {
  const root = document.documentElement;
  const themes = THEMES.map((name) => [name, icon(name), `Use the ${name} theme`]);
  const choose = (name) => remembered("theme", (root.dataset.theme = name));
  fill(
    document.getElementById("side"),
    button("Skip to the content", () => document.getElementById("main").focus(), "skip"),
    h(
      "a.brand",
      { href: address("overview") },
      h("img", { src: "/icon.svg", alt: "" }),
      "recalletta",
    ),
    h("nav", { "aria-label": "Views" }, links),
    h(".side-foot", monitor, segments("Theme", themes, root.dataset.theme, choose)),
  );
}

export function mark(place) {
  for (const link of links) link.ariaCurrent = link.dataset.place === place ? "page" : null;
}

export function update({ candidates, is_monitoring: isOn }) {
  fill(count, candidates > 0 && [number(candidates), h("span.unseen", " to review")]);
  fill(monitor, dot(isOn ? "var(--good)" : "var(--faint)"), isOn ? "Monitor on" : "Monitor off");
}
