// The first run: one button that does what `recalletta init` does.

import { call } from "../api.js";
import { fill, h } from "../dom.js";
import { address, plural } from "../format.js";
import { icon } from "../icons.js";
import { acting, agent, button, failure, notice } from "../parts.js";

const POLL = 300; // milliseconds
const STEPS = [
  [
    "context",
    "Connect your agents",
    "Hooks and an MCP server give each new session your rules and past work.",
  ],
  ["search", "Import earlier sessions", "Secrets are redacted before anything is stored."],
  ["health", "Start the monitor", "New sessions are captured in the background."],
];

export async function setup(page) {
  const plan = await page.ask("setup");
  const [action, trouble] = [h(".stacked"), h("div")];
  const trust = h("input", { type: "checkbox" });

  async function follow(state) {
    const [bar, stage] = [h("progress", { "aria-label": "Progress" }), h("p", { role: "status" })];
    fill(action, stage, bar);
    while (state.stage) {
      if (stage.textContent !== `${state.stage}…`) fill(stage, `${state.stage}…`);
      if (state.total) bar.value = state.done / state.total;
      else bar.removeAttribute("value");
      await new Promise((resolve) => setTimeout(resolve, POLL));
      state = await page.ask("setup/progress").catch((error) => ({ error: error.message }));
    }
    if (page.signal.aborted) return;
    if (state.error)
      return fill(
        action,
        failure(new Error(state.error), () => page.reload()),
      );
    fill(action, outcome(state.outcome)).querySelector("a").focus();
    await page.refresh();
  }

  const install = acting(
    async () => follow(await call("setup/install", { trust: trust.checked })),
    trouble,
  );
  const change = ({ action: verb, path }) => h("li", h("span.quiet", verb), h("code", path));
  if (plan.state?.stage) follow(plan.state);
  else if (!plan.agents.length) {
    const none = `None of these agents is installed: ${plan.known.join(", ")}.`;
    fill(
      action,
      notice(
        "warn",
        none,
        "install one, or put its program on PATH",
        button("Look again", () => page.reload()),
      ),
    );
  } else {
    fill(
      action,
      h("p.found-agents", h("span.quiet", "Found on this machine"), plan.agents.map(agent)),
      plan.problems.map(({ problem, fix }) => notice("warn", problem, fix)),
      h("label.check", trust, "Also approve the hooks, and the tools that erase nothing"),
      button([icon("setup"), "Install and start"], install, "primary.large"),
      plan.changes.length > 0 &&
        h(
          "details.changes",
          h("summary", icon("right"), `It changes ${plural(plan.changes.length, "file")}`),
          h("ul", plan.changes.map(change)),
        ),
    );
  }
  page.title = "Set up";
  return h(
    ".welcome",
    h("img", { src: "/icon.svg", alt: "" }),
    h("h1", "One memory for every coding agent"),
    h("p.about", "It runs on this machine, and needs no account, key or model."),
    h(
      ".card",
      h(
        "ol.rows",
        STEPS.map(([picture, name, about]) =>
          h(
            "li.row",
            h("span.disc", icon(picture)),
            h(".grows", h("p.name", name), h("p.quiet", about)),
          ),
        ),
      ),
      h(".card-foot", action, trouble),
    ),
    h("p.quiet", h("code", "recalletta init --uninstall"), " undoes it."),
  );
}

function outcome({ agents, sessions, remaining, unread, pid, todo }) {
  const names = [
    ...new Set(agents.filter((each) => each.hooks || each.mcp).map((each) => each.name)),
  ];
  const said = [
    names.length && `Set up ${names.join(", ")}.`,
    sessions && `Imported ${plural(sessions, "session")}.`,
    remaining && `Importing ${plural(remaining, "more transcript")} in the background.`,
    pid && "The monitor is running.",
  ];
  return [
    notice("good", said.filter(Boolean).join(" ")),
    unread > 0 &&
      notice(
        "warn",
        `${plural(unread, "transcript")} could not be read in full. Health lists them.`,
      ),
    todo.map(({ problem, fix }) => notice("warn", problem, fix)),
    h("a.button.primary.large", { href: address("overview") }, "Open the overview"),
  ];
}
