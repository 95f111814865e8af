// One step of a transcript: something said, a tool call with its output, or a subagent.

import { fill, h, tree } from "../dom.js";
import { address, clock, moment, number } from "../format.js";
import { icon } from "../icons.js";
import { acting, agent, badge, failure, iconButton, loading, title } from "../parts.js";

const SPEAKERS = { task: "Task", plan: "Plan", summary: "Summary of the session so far" };

export function step(page, session, shown) {
  if (shown.type === "gone") return h("p.step.quiet", "This message has been removed.");
  if (shown.type === "subagent") {
    const href = address(`session/${shown.id}`);
    return h(
      "a.step.subagent",
      { href },
      icon("subagent"),
      h("b", "Subagent"),
      h("span", title(shown)),
    );
  }
  const fetchPart = (message, part) =>
    page.ask("session/message", { session: session.id, message, part, query: page.query.q ?? "" });
  if (shown.messages) return tool(shown, fetchPart);
  const who = { ...SPEAKERS, prompt: session.owner ?? "You" }[shown.type] ?? agent(session.agent);
  const link = { href: address(`session/${session.id}`, { m: shown.id }), title: moment(shown.at) };
  const head = h(".who", h("b", who), h("a", link, clock(shown.at)), undone(shown));
  return h(
    `article.step.said.${shown.type}${shown.undone ? ".undone" : ""}`,
    head,
    text(shown, (part) => fetchPart(shown.id, part)),
  );
}

const undone = (shown) => shown.undone && badge("undone", "warn");

/** How a call ended, if not well. A call that was refused or interrupted has not failed. */
function outcome({ stopped, failed, exit_status: status }) {
  if (stopped) return badge(stopped);
  return failed && badge(status ? `failed, exit ${status}` : "failed", "bad");
}

/** Folded, and fetched only when it is opened. */
function tool(shown, fetchPart) {
  const body = h(".tool-body");
  const label = shown.type === "call" ? shown.tool : `${shown.tool} output`;
  const ends = [outcome(shown) || (shown.edits && badge("edit")), undone(shown)];
  const summary = h("summary", icon("right"), h("b", label), h("code", shown.subject), ends);
  const node = h(
    "details.step.tool",
    { ontoggle: () => node.open && node.unfold() },
    summary,
    body,
  );
  let filled;
  async function fetchAll() {
    fill(body, loading(2));
    const one = async ({ id, type }) =>
      h(
        `.${type}`,
        text(await fetchPart(id), (part) => fetchPart(id, part)),
      );
    fill(
      body,
      await Promise.all(shown.messages.map(one)).catch((error) => failure(error, fetchAll)),
    );
  }
  node.unfold = () => ((node.open = true), (filled ??= fetchAll()));
  return node;
}

/** A long text shows one part at a time. */
function text(first, fetchPart) {
  const words = h(".prose", tree(first.tree));
  if (first.parts === 1) return words;
  let { part } = first;
  const label = h("span", { role: "status" });
  const name = () => fill(label, `A long text: part ${number(part + 1)} of ${number(first.parts)}`);
  const turn = (by) =>
    acting(async () => {
      const next = await fetchPart((part + by + first.parts) % first.parts);
      part = next.part;
      fill(words, tree(next.tree));
      name();
    });
  return [
    h(
      ".pager",
      name(),
      iconButton("left", "Previous part", turn(-1)),
      iconButton("right", "Next part", turn(1)),
    ),
    words,
  ];
}
