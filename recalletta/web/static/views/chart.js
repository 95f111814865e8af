// Sessions by day, stacked by agent or by project. A bar leads to its day's sessions.

import { fill, h } from "../dom.js";
import { address, day, number, plural } from "../format.js";
import { agentColour, colour, dot, empty } from "../parts.js";

const MOST_SERIES = 6;
const MOST_BARS = 120; // past this, a bar is a week
const TICKS = 4;

export function chart(page, { days, counts }) {
  if (!counts.length) return empty("overview", "No sessions began in this period");
  const by = page.query.by === "project" ? "project" : "agent";
  const series = seriesOf(page, by, counts);
  const bars = barsOf(days, counts, (count) => series.find((s) => !s.key || s.key === count[by]));
  const top = ceiling(Math.max(...bars.map((bar) => bar.total)));
  const tip = h(".tip", { hidden: true, "aria-hidden": "true" });

  const columns = bars.map((bar, n) => {
    const shares = series.filter((each) => bar.shares.has(each));
    const said = shares.map((each) => `${each.name} ${bar.shares.get(each)}`);
    const explain = () => {
      const line = (each) =>
        h("p", dot(each.shade), h("span", each.name), h("b", bar.shares.get(each)));
      fill(tip, h("strong", bar.label), shares.map(line), !bar.total && h("p", "No sessions"));
      tip.style.setProperty("--at", (n + 0.5) / bars.length);
      tip.classList.toggle("flipped", n > bars.length / 2);
      tip.hidden = false;
    };
    const attributes = {
      href: address("search", { when: bar.when }),
      "aria-label": [`${bar.label}: ${plural(bar.total, "session")}`, ...said].join(", "),
      tabindex: n === bars.length - 1 ? 0 : -1,
      onpointerenter: explain,
      onfocus: explain,
    };
    const piece = (each) => h("i", { "--shade": each.shade, "--share": bar.shares.get(each) });
    return h("a", attributes, h("span.stack", { "--height": bar.total / top }, shares.map(piece)));
  });

  const hide = () => (tip.hidden = true);
  const onkeydown = ({ key, target }) =>
    ({ ArrowLeft: target.previousSibling, ArrowRight: target.nextSibling })[key]?.focus();
  const tick = (_, nth) => {
    const n = Math.floor(((nth + 0.5) * bars.length) / TICKS);
    return h("span", { "--at": (n + 0.5) / bars.length }, day(bars[n].first));
  };
  const entry = (each) => {
    const href = each.key && address("search", { [by]: each.key, when: `${days[0]}..` });
    return h(
      "li",
      h(
        href ? "a" : "span",
        { href },
        dot(each.shade),
        h("span", each.name),
        h("b", number(each.total)),
      ),
    );
  };
  return h(
    ".chart",
    h(
      ".scale",
      { "aria-hidden": "true" },
      [top, top / 2, 0].map((value) => h("span", number(value))),
    ),
    h(".plot", h(".bars", { onkeydown, onpointerleave: hide, onfocusout: hide }, columns), tip),
    h(".ticks", { "aria-hidden": "true" }, Array.from({ length: TICKS }, tick)),
    h("ul.legend", { "aria-label": "Sessions in this period" }, series.map(entry)),
  );
}

/** The largest first. The last, which has no key, may stand for all the rest. */
function seriesOf(page, by, counts) {
  const totals = new Map();
  for (const each of counts) totals.set(each[by], (totals.get(each[by]) ?? 0) + each.count);
  const names = new Map(page.basics.projects.map((project) => [project.id, project.name]));
  const series = [...totals]
    .sort((a, b) => b[1] - a[1])
    .map(([key, total], n) =>
      by === "agent"
        ? { key, total, name: key, shade: agentColour(key) }
        : { key, total, name: names.get(key) ?? "unknown", shade: colour(n) },
    );
  const total = series.splice(MOST_SERIES).reduce((sum, each) => sum + each.total, 0);
  return total ? [...series, { key: null, total, name: "others", shade: colour(-1) }] : series;
}

function barsOf(days, counts, seriesFor) {
  const [width, bars, barOn] = [days.length > MOST_BARS ? 7 : 1, [], new Map()];
  for (let end = days.length; end > 0; end -= width) {
    const own = days.slice(Math.max(0, end - width), end);
    const ends = [...new Set([own[0], own.at(-1)])];
    bars.unshift({
      first: own[0],
      when: ends.join(".."),
      label: ends.map(day).join(" to "),
      total: 0,
      shares: new Map(),
    });
    for (const each of own) barOn.set(each, bars[0]);
  }
  for (const each of counts) {
    const [bar, series] = [barOn.get(each.day), seriesFor(each)];
    bar.total += each.count;
    bar.shares.set(series, (bar.shares.get(series) ?? 0) + each.count);
  }
  return bars;
}

/** A round number at or above this one, whose half is whole. */
function ceiling(most) {
  const step = 2 * 10 ** Math.max(0, Math.floor(Math.log10(most / 2)));
  return Math.ceil(most / step) * step;
}
