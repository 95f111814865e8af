// The reader: a session's heading, its transcript, and what is known about it.

import { debounced, fill, h, isShortcut, tree } from "../dom.js";
import { address, capital, clock, moment, number, plural } from "../format.js";
import { icon } from "../icons.js";
import {
  acting,
  agent,
  badge,
  button,
  empty,
  facts,
  iconButton,
  loader,
  notice,
  owner,
  title,
} from "../parts.js";
import { askToForget } from "./forget.js";
import { transcript } from "./transcript.js";

export async function session(page) {
  const found = await page.ask("session", {
    session: page.id ?? "",
    message: page.query.m,
    query: page.query.q,
    rule: page.query.rule,
    quote: Number(page.query.quote ?? 0),
  });
  const reader = transcript(page, found);
  const { prompts } = found;
  const onkeydown = (event) => {
    const next = {
      j: () => prompts.find((n) => n > reader.current()),
      k: () => prompts.findLast((n) => n < reader.current()),
    };
    const step = isShortcut(event) ? next[event.key]?.() : undefined;
    if (step !== undefined) reader.go(step);
  };
  addEventListener("keydown", onkeydown, { signal: page.signal });
  page.title = "Session"; // a browser's history keeps titles, also after `forget`
  page.mounted = () => reader.start(found.step);

  const forget = acting(async () => {
    if (await askToForget({ session: found.id })) location.replace(address("search"));
  });
  const kin = { subagent: "Subagent of", fork: "Fork of" }[found.relation];
  const branch = found.branch && [icon("branch"), found.branch];
  return [
    h(
      ".page-head",
      h(
        "div",
        found.above &&
          h(
            "p.above",
            `${kin} `,
            h("a", { href: address(`session/${found.above.id}`) }, title(found.above)),
            found.inherited > 0 && `, after ${plural(found.inherited, "message")}`,
          ),
        h("h1.long", title(found)),
        facts(
          agent(found.agent),
          found.project,
          branch,
          moment(found.started_at),
          plural(found.messages, "message"),
          owner(found.owner),
        ),
      ),
      h(".actions", button([icon("forget"), "Forget"], forget)),
    ),
    h(
      ".reader",
      details(page, found, reader),
      h(
        ".reading",
        finder(page, found, reader),
        found.steps ? reader.node : empty("search", "This session has no messages"),
        growth(page, found),
      ),
    ),
  ];
}

/** Says when the session has gone on. What is being read does not move until the user asks. */
function growth(page, found) {
  const box = h(".growth", { role: "status" });
  const show = button("Show the rest", () => page.reload());
  page.every(5, box, async () => {
    if (box.firstChild) return;
    const now = await page.ask("session/length", { session: found.id }).catch(() => found);
    if (now.steps > found.steps) fill(box, notice("info", "This session has gone on.", null, show));
  });
  return box;
}

function finder(page, found, reader) {
  const status = h("span.quiet", { role: "status" });
  let [matches, asked] = [[], null];
  const move = (forwards) =>
    acting(async () => {
      const isNew = asked !== box.value;
      if (isNew) {
        const query = box.value;
        const { steps } = await page.ask("session/find", { session: found.id, query });
        [matches, asked] = [steps, query]; // only now, so that a failure is asked again
        page.remember({ q: query, m: null });
        reader.outdate();
      }
      const here = reader.current();
      const step = forwards
        ? (matches.find((n) => n > here - isNew) ?? matches[0])
        : (matches.findLast((n) => n < here) ?? matches.at(-1));
      fill(
        status,
        asked &&
          (matches.length
            ? `${number(matches.indexOf(step) + 1)} of ${number(matches.length)}`
            : "No matches"),
      );
      if (step !== undefined) await reader.go(step, true);
    });
  const box = h("input", {
    type: "search",
    value: page.query.q ?? "",
    placeholder: "Find in this session",
    "aria-label": "Find in this session",
  });
  const form = h(
    "form.finder",
    { role: "search", onsubmit: move(true) },
    icon("search"),
    box,
    status,
    iconButton("up", "Previous match", move(false)),
    iconButton("down", "Next match", move(true)),
    button("End", () => reader.go(found.steps - 1), "ghost", { title: "Go to the last message" }),
  );
  box.addEventListener(
    "input",
    debounced(() => box.value || form.requestSubmit(), 0, page.signal),
  );
  return form;
}

function details(page, found, reader) {
  const part = (name, items) =>
    items.length > 0 &&
    h(
      "section",
      h("h2", name),
      h(
        "ul",
        items.map((item) => h("li", item)),
      ),
    );
  const commits = h("div");
  loader(page, commits, async (signal) => {
    const answer = await page.ask("session/commits", { session: found.id }, signal);
    const line = (c) => [
      h("code", { title: c.hash }, c.hash.slice(0, 7)),
      " ",
      c.subject,
      " ",
      c.link === "inferred" && badge("inferred"),
    ];
    return part("Commits", answer.commits.map(line));
  })();
  const given = (each) =>
    h(
      "a",
      { href: address(`context/${each.key}`) },
      `${capital(each.event)}, ${clock(each.at)}: ${plural(each.items, "item")}`,
    );
  const related = (other) => h("a", { href: address(`session/${other.id}`) }, title(other));
  const outside = (href) => tree([["a", { href }]]);
  const prompt = ({ step, text }) =>
    h("button.jump", { type: "button", onclick: () => reader.go(step) }, text || "(empty)");
  return h(
    "details.about-session",
    { open: matchMedia("(min-width: 1100px)").matches },
    h("summary", icon("right"), "About this session"),
    found.summary && part("Summary, by a model", [found.summary]),
    part("Decided", found.digest.decisions),
    part("Left to do", [...new Set([...found.open_todos, ...found.learnings.left])]),
    part("Planned in", [found.planning].filter(Boolean).map(related)),
    part("Carried out in", found.implementing.map(related)),
    commits,
    part("Pull requests", found.pull_requests.map(outside)),
    part("Subagents", found.subagents.map(related)),
    part(
      "Edited",
      found.edited.map((path) => h("code", path)),
    ),
    part("Context it was given", found.given.map(given)),
    found.prompts.length > 1 &&
      part(
        [
          found.contents.length < found.prompts.length ? "Some of the prompts " : "Prompts ",
          h("kbd", "j"),
          h("kbd", "k"),
        ],
        found.contents.map(prompt),
      ),
    part("Models", found.models),
    part(
      "Session",
      [h("code", found.id.slice(0, 8)), found.cwd && h("code", found.cwd)].filter(Boolean),
    ),
  );
}
