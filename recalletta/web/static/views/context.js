// What an agent would get, and what past sessions got.

import { debounced, h } from "../dom.js";
import { address, capital, moment, number, plural } from "../format.js";
import {
  agent,
  button,
  empty,
  facts,
  field,
  heading,
  loader,
  notice,
  projectSelect,
  segments,
  select,
  title,
  when,
} from "../parts.js";
import { explained } from "./explained.js";

const TABS = [
  ["", "Try a prompt"],
  ["past", "Past sessions"],
];
const EVENTS = {
  start: "at its start",
  prompt: "with a prompt",
  tool: "after a tool call",
  subagent: "for a subagent",
};
const STEP = 50;

let lastPrompt = ""; // not in the address: it may be long, or hold a secret

export async function context(page) {
  if (/^\d+$/.test(page.id ?? "")) return one(page);
  const tabs = segments(
    "View",
    TABS,
    page.id ?? "",
    (tab) => (location.hash = address(`context/${tab}`.replace(/\/$/, ""))),
  );
  const head = heading(
    "What will the agent get?",
    "The exact text that the hooks give, and why each item is in it.",
    tabs,
  );
  return [head, await (page.id === "past" ? past(page) : trial(page))];
}

async function trial(page) {
  const { basics, query } = page;
  const results = h(".stacked");
  const load = loader(page, results, async (signal) => {
    place.hidden = Boolean(project.value);
    const request = {
      agent: who.value,
      project: project.value || null,
      folder: folder.value,
      prompt: (lastPrompt = prompt.value),
    };
    const given = await page.ask("context/preview", request, signal);
    const size = `${number(given.start.text.length)} of ${number(given.budget)} characters`;
    const quiet =
      "No rule that it lacks bears on this prompt, and no past session clearly matches it.";
    return [
      given.silence && notice("warn", given.silence),
      given.is_behind &&
        notice("info", "The index is catching up, so some sessions may be missing."),
      given.prompt &&
        explained("With this prompt", plural(given.prompt.text.length, "character"), given.prompt, [
          "Nothing more",
          !given.silence && quiet,
        ]),
      !given.prompt &&
        prompt.value.trim() &&
        notice("info", `${who.value} takes no context with a prompt.`),
      explained("When the session starts", size, given.start, ["Nothing"]),
      h(
        "p.quiet",
        `For a new session in ${given.folder}. `,
        given.adds_id && "A real one is also told its own id, and any messages for it. ",
        "Nothing typed here is recorded or learned.",
      ),
    ];
  });
  const soon = debounced(load, 250, page.signal);
  const change = (name) => (value) => (page.remember({ [name]: value }), load());
  const usual = basics.agents.find((name) => basics.hooked.includes(name));
  const prompt = h("textarea", {
    rows: 2,
    value: lastPrompt,
    oninput: soon,
    placeholder: "Type what you would ask the agent",
  });
  const project = projectSelect(
    page,
    "Another folder…",
    query.project ?? basics.projects[0]?.id,
    change("project"),
  );
  const who = select(
    "Agent",
    basics.hooked.map((name) => [name, name]),
    query.agent ?? usual,
    change("agent"),
  );
  const folder = h("input", { placeholder: "~", onchange: load });
  const place = field("Folder", folder);
  await load();
  return [
    h(
      ".card.trial",
      field("Prompt", prompt),
      h(".fields", field("Project", project), place, field("Agent", who)),
    ),
    results,
  ];
}

async function past(page) {
  const { given, kept } = await page.ask("context/given");
  if (!given.length)
    return empty(
      "context",
      "Nothing has been given yet",
      "Once a hook gives an agent some context, it shows here.",
    );
  const box = h(".stacked");
  const draw = loader(page, box, async () => {
    const shown = given.slice(0, (page.visit.limit ??= STEP));
    const more = button("Show more", () => ((page.visit.limit += STEP), draw()));
    return [h("ul.rows.card", shown.map(row)), shown.length < given.length && h(".centred", more)];
  });
  await draw();
  return [box, h("p.quiet", `The latest ${number(kept)} are kept, on this machine only.`)];
}

function row(each) {
  const count = (kind, ...nouns) =>
    each.kinds.includes(kind) && plural(each.kinds.filter((k) => k === kind).length, ...nouns);
  const held = [
    count("rule", "rule"),
    count("entry", "entry", "entries"),
    count("note", "note"),
    count("session", "session"),
  ]
    .filter(Boolean)
    .join(", ");
  const about = facts(
    agent(each.agent),
    each.session?.project,
    EVENTS[each.event],
    held,
    plural(each.characters, "character"),
  );
  const name = each.session ? title(each.session) : "A session that is not stored";
  return h(
    "li",
    h(
      "a.row",
      { href: address(`context/${each.key}`) },
      h(".grows", h(".name", name), about),
      when(each.at),
    ),
  );
}

async function one(page) {
  const given = await page.ask("context/one", { key: Number(page.id) });
  const { session } = given;
  const link = session && h("a", { href: address(`session/${session.id}`) }, title(session));
  const gone =
    "Something has been erased since, which this may have quoted. So only the list of its items is kept.";
  return [
    h(
      ".page-head",
      h(
        "div",
        h("p.above", h("a", { href: address("context/past") }, "Past sessions")),
        h("h1", "What this session was given"),
        facts(agent(given.agent), link, moment(given.at)),
      ),
    ),
    !given.text && notice("info", gone),
    explained(
      capital(EVENTS[given.event] ?? given.event),
      plural(given.characters, "character"),
      given,
      ["Nothing"],
    ),
  ];
}
