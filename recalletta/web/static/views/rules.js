import { call } from "../api.js";
import { fill, h } from "../dom.js";
import { address, number, plural } from "../format.js";
import { icon } from "../icons.js";
import {
  acting,
  badge,
  button,
  deliberate,
  empty,
  facts,
  heading,
  loader,
  owner,
  projectSelect,
  segments,
  toast,
  when,
} from "../parts.js";

const STATUSES = {
  candidate: "To review",
  active: "Active",
  superseded: "Superseded",
  rejected: "Rejected",
};
const SOURCES = {
  correct: "Made by you",
  review: "From a review",
  unattended: "From an unattended run",
  task: "Perhaps said for one task",
  scan: "Found in the repository",
  prompt: "Noticed in a prompt",
  agent: "Reported by an agent",
  model: "Worded by a model",
};
const NONE = {
  candidate: ["Nothing to review", "When you correct an agent, what you said shows up here."],
  active: ["No active rules", "Add one above, or confirm a candidate."],
  superseded: ["No rule has been superseded"],
  rejected: ["No rule has been rejected"],
};
const QUOTES = 3;

export async function rules(page) {
  const [tabs, list, trouble] = [h("div"), h("div"), h("div")];
  let all = [];

  const load = loader(page, list, async (signal) => {
    all = (await page.ask("rules", { project: page.query.project || null }, signal)).rules;
    const count = (status) => all.filter((rule) => rule.status === status).length;
    const named = all.find((rule) => rule.id === page.query.rule)?.status;
    if (!Object.hasOwn(STATUSES, page.query.status ?? "")) {
      page.remember({ status: named ?? (count("candidate") ? "candidate" : "active") });
    }
    const choices = Object.entries(STATUSES).map(([key, name]) => [
      key,
      [name, h("span.tab-count", number(count(key)))],
    ]);
    const choose = (status) => (page.remember({ status, rule: null }), fill(list, rows()));
    fill(tabs, segments("Status", choices, page.query.status, choose));
    return rows();
  });
  function rows() {
    const shown = all.filter((rule) => rule.status === page.query.status);
    if (!shown.length) return empty("rules", ...NONE[page.query.status]);
    return h(
      "ul.rows.card",
      shown.map((rule, n) =>
        row(rule, rule.id === page.query.rule, (verdict) => decide(rule, verdict, n)),
      ),
    );
  }
  async function changed(said, { supersedes }) {
    toast(said, ...supersedes.map((text) => `It supersedes: ${text}`));
    await Promise.all([load(), page.refresh()]);
  }
  async function decide(rule, verdict, place) {
    const outcome = await call("rules/decide", { rule: rule.id, text: rule.text, verdict });
    await changed(
      verdict === "confirm"
        ? "Confirmed. Agents are given this rule."
        : "Rejected. It will not be learned again.",
      outcome,
    );
    const left = list.querySelectorAll(".rule");
    left[Math.min(place, left.length - 1)]?.focus();
  }

  const text = h("input.grows", {
    required: true,
    placeholder: "A new rule, such as: Use pnpm, not npm",
    "aria-label": "A new rule",
  });
  const scope = projectSelect(page, "For all projects", page.query.project);
  scope.ariaLabel = "Where the new rule holds";
  const onsubmit = acting(async () => {
    const outcome = await call("rules/add", { text: text.value, project: scope.value || null });
    text.value = "";
    page.remember({ status: "active" });
    await changed("Added. Agents are given this rule.", outcome);
  }, trouble);

  await load();
  page.mounted = () => list.querySelector(".found")?.focus();
  const filter = (project) => (page.remember({ project }), (scope.value = project), load());
  return [
    heading(
      "Rules",
      "What you want of every agent. A candidate is not followed until it is active.",
    ),
    h("form.adding", { onsubmit }, text, scope, h("button.button", icon("plus"), "Add rule")),
    trouble,
    h(".toolbar", tabs, projectSelect(page, "All projects", page.query.project, filter)),
    list,
  ];
}

function row(rule, isFound, decide) {
  const act = (label, verdict, kind) =>
    button(
      label,
      deliberate(acting(() => decide(verdict))),
      kind,
      { "aria-describedby": `rule-${rule.id}` },
    );
  const isCandidate = rule.status === "candidate";
  const isUnvouched =
    isCandidate &&
    !rule.author &&
    !rule.evidence.length &&
    !["review", "scan", "unattended", "task"].includes(rule.source);
  // A browser's history keeps addresses, also after `forget`. So a link holds no stored words.
  const place = (said, n) => address(`session/${said.session}`, { rule: rule.id, quote: n });
  const quote = (said, n) =>
    h(
      "blockquote",
      h("q", said.quote),
      " ",
      said.is_stored && h("a", { href: place(said, n) }, "Open the session"),
    );
  const more = rule.evidence.length - QUOTES;
  return h(
    `li.row.rule${isFound ? ".found" : ""}`,
    { tabindex: -1 },
    h(
      ".grows",
      h("p.name", { id: `rule-${rule.id}` }, rule.text),
      facts(
        rule.project ?? "All projects",
        rule.author ? owner(rule.author) : SOURCES[rule.source],
        rule.file && h("code", rule.file),
        when(rule.created_at),
        isCandidate && rule.risky && badge("risky", "warn"),
        isUnvouched && badge("not found in your words", "warn"),
      ),
      rule.evidence.map(quote).slice(-QUOTES),
      more > 0 && h("p.quiet", `And ${plural(more, "earlier time")}.`),
      rule.yields_to && h("p.quiet", "Gives way to: ", h("q", rule.yields_to)),
    ),
    h(
      ".actions",
      (isCandidate || rule.status === "active") && act("Reject", "reject"),
      rule.status !== "active" &&
        act(isCandidate ? "Confirm" : "Make active", "confirm", isCandidate ? "primary" : "plain"),
    ),
  );
}
