// A context's text, with the reason for each item beside its lines.

import { h } from "../dom.js";
import { address, capital } from "../format.js";
import { acting, button, card, empty, toast } from "../parts.js";

const KINDS = {
  rule: ["Rule", 0, (id) => address("rules", { rule: id })],
  entry: ["Knowledge", 4, (id) => address(`kb/${id}`)],
  note: ["Agent's note", 4],
  session: ["Session", 2, (id) => address(`session/${id}`)],
  project: ["Project", 1],
  backlog: ["Backlog", 3],
  own: ["This session", 3],
};

export function explained(name, size, { text, items, runs }, nothing) {
  if (!text && !items.length) return card(name, null, empty("context", ...nothing));
  const placed = new Set(runs.map((run) => run.item));
  const rest = items.filter((_, n) => !placed.has(n));
  const copy = acting(async () => (await navigator.clipboard.writeText(text), toast("Copied.")));
  return card(
    name,
    h(".actions", h("span.quiet", size), text && button("Copy", copy)),
    h(
      ".explained",
      runs.map((run) => line(h("pre", run.text), items[run.item])),
      rest.map((item) => line(h("p", item.title ?? "Erased since"), item)),
    ),
  );
}

function line(words, item) {
  if (!item) return h(".run", words);
  const [label, shade, link] = KINDS[item.kind];
  const href = link && item.title !== null && link(item.id);
  const why = h(
    "p.why",
    h(href ? "a" : "b", { href, title: item.title || null }, label),
    capital(item.why),
  );
  return h(".run.item", { "--shade": `var(--series-${shade})` }, words, why);
}
