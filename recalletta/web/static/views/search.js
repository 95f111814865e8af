import { debounced, fill, h, tree } from "../dom.js";
import { address, number, plural } from "../format.js";
import { icon } from "../icons.js";
import {
  agent,
  badge,
  button,
  empty,
  facts,
  loader,
  notice,
  owner,
  projectSelect,
  select,
  title,
  when,
} from "../parts.js";

const STEP = 25;
const MOST = 500;
const PAUSE = 60; // milliseconds after a key
const TIMES = [
  ["", "Any time"],
  ["today", "Today"],
  ["7d", "Last 7 days"],
  ["30d", "Last 30 days"],
  ["365d", "Last year"],
];
const TYPES = [
  ["", "Everything"],
  ["sessions", "Sessions"],
  ["kb", "Knowledge"],
  ["rules", "Rules"],
];

export async function search(page) {
  const { query, visit } = page;
  const [results, status] = [h("div"), h("p.quiet", { role: "status" })];
  const links = () => [...results.querySelectorAll("a.hit")];
  let settled;

  const load = loader(page, results, async (signal) => {
    const limit = (visit.limit ??= STEP);
    const filters = ["project", "agent", "when", "type"].map((name) => [name, query[name] || null]);
    const request = { query: box.value, limit, ...Object.fromEntries(filters) };
    const found = await page.ask("search", request, signal).catch((error) => {
      if (!signal.aborted) fill(status); // it counted the hits of an earlier query
      throw error;
    });
    const { hits, total } = found;
    const hasMore = hits.length === limit && limit < MOST && total !== limit;
    fill(
      status,
      found.query
        ? `${hasMore ? "The best " : ""}${plural(hits.length, "match", "matches")}`
        : `${plural(total, "session")}, latest first`,
    );
    if (found.is_behind) setTimeout(() => signal.aborted || load(), 2000);
    return [
      found.is_behind &&
        notice("info", "The index is catching up, so some sessions may be missing."),
      hits.length
        ? h(
            "ul.rows.card",
            hits.map((each) => hit(each, found.query)),
          )
        : nothing(found.query),
      hasMore && h(".centred", button(`Show ${number(STEP)} more`, more)),
    ];
  });
  async function more() {
    visit.limit += STEP;
    await load();
    links()[visit.limit - STEP]?.focus();
  }
  function change(changes) {
    page.remember(changes);
    visit.limit = STEP;
    return (settled = load());
  }
  const typed = () => (box.value === (query.q ?? "") ? settled : change({ q: box.value }));

  const box = h("input", {
    id: "query",
    type: "search",
    value: query.q ?? "",
    placeholder: "Search sessions, knowledge and rules",
    "aria-label": "Search",
    autocomplete: "off",
    spellcheck: "false",
    oninput: debounced(typed, PAUSE, page.signal),
  });

  async function onkeydown(event) {
    const { key, target } = event;
    if (
      target.matches("select, button") ||
      event.isComposing ||
      event.ctrlKey ||
      event.metaKey ||
      event.altKey
    )
      return;
    if (key === "ArrowDown" || key === "ArrowUp") {
      event.preventDefault();
      const all = [box, ...links()];
      all[all.indexOf(target) + (key === "ArrowDown" ? 1 : -1)]?.focus();
    } else if (key === "Enter" && target === box) {
      await typed(); // or the first hit of an earlier query would open
      links()[0]?.click();
    } else if (key === "Escape" || key === "Backspace" || (key.length === 1 && key !== "/")) {
      box.focus();
    }
  }
  const onclick = ({ target }) => (visit.opened = links().indexOf(target.closest("a.hit")));

  await load();
  page.mounted = () => (links()[visit.opened] ?? box).focus({ preventScroll: true });
  const agents = [["", "All agents"], ...page.basics.agents.map((name) => [name, name])];
  return h(
    ".searching",
    { onkeydown, onclick },
    h("h1.unseen", "Search"),
    h(".query", { role: "search" }, icon("search"), box),
    h(
      ".filters",
      select("Type", TYPES, query.type, (type) => change({ type })),
      projectSelect(page, "All projects", query.project, (project) => change({ project })),
      select("Agent", agents, query.agent, (name) => change({ agent: name })),
      select("Time", TIMES, query.when, (period) => change({ when: period })),
    ),
    h(
      ".tally",
      status,
      h("p.keys", h("kbd", "↑"), h("kbd", "↓"), "move", h("kbd", "Enter"), "open"),
    ),
    results,
  );
}

function nothing(query) {
  return query
    ? empty("search", "No matches", "Try fewer words, or widen the filters.")
    : empty("search", "No sessions here", "Widen the filters, or run `recalletta import`.");
}

function hit(found, q) {
  const project = found.project ?? "All projects";
  const from = owner(found.owner ?? (found.type === "rule" && found.author));
  const [href, name, kind, snippet] = {
    session: () => [
      address(`session/${found.in ?? found.id}`, { m: found.message, q }),
      title(found),
      agent(found.agent),
      found.snippet,
    ],
    kb: () => [
      address(`kb/${found.id}`),
      found.title || found.path,
      badge("Knowledge", "accent"),
      found.snippet,
    ],
    rule: () => [
      address("rules", { status: found.status, rule: found.id, project: found.project_id }),
      tree(found.snippet),
      badge(found.status === "active" ? "Rule" : "Candidate rule", "accent"),
    ],
  }[found.type]();
  const inside = found.in && found.in !== found.id && "in a subagent";
  const marked = snippet && h("p.snippet", tree(snippet));
  const isTitle = marked?.textContent === name;
  const words = [
    h(".name", isTitle ? [...marked.childNodes] : name),
    !isTitle && marked,
    facts(kind, project, found.branch ?? found.path, inside, from),
  ];
  return h("li", h("a.row.hit", { href }, h(".grows", words), when(found.updated_at)));
}
