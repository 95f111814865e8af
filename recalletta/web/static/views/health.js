import { h } from "../dom.js";
import { address, ago, moment, number, plural } from "../format.js";
import { agent, badge, card, dot, empty, heading, loader, notice, table, when } from "../parts.js";

export async function health(page) {
  const box = h(".stacked");
  const load = loader(page, box, async (signal) => report(await page.ask("health", {}, signal)));
  await load();
  page.every(10, box, load);
  const setup = h("a.button", { href: address("setup") }, "Set up agents");
  return [
    heading("Health", "Whether sessions are being captured, sent and given back.", setup),
    box,
  ];
}

function report(state) {
  const { hooks, service, store } = state;
  const pause = `Memory is paused${state.paused_until ? ` until ${moment(state.paused_until)}` : ""}.`;
  const agents = state.agents.filter((each) => each.watched || each.sessions);
  const problems = state.problems.map(({ path, problem }) =>
    h("li.row", h(".grows", h("code", path), h("p.quiet", problem))),
  );
  return [
    state.paused && notice("warn", pause, "recalletta unpause"),
    state.warnings.map((warning) => notice("warn", warning.problem, warning.fix)),
    [...new Set([service?.error, service?.pull.error])].map((said) => said && notice("warn", said)),
    h(
      ".figures",
      monitor(state),
      queue(state),
      hookTile(hooks),
      tile(
        "Store",
        `${(store.bytes / 1e6).toFixed(1)} MB`,
        "good",
        `${plural(store.sessions, "session")}. ${store.index_backlog ? "The index is catching up." : "All are indexed."}`,
      ),
    ),
    card(
      "Agents",
      null,
      agents.length
        ? agentTable(agents)
        : empty("health", "No agent is watched", "`recalletta monitor` starts watching."),
    ),
    card(
      "Hooks",
      null,
      hooks.runs
        ? hookTable(hooks)
        : empty(
            "health",
            "No hook has run yet",
            "`recalletta doctor` checks that they are set up.",
          ),
      hooks.last_error && h("p.card-foot.quiet", `Last error: ${hooks.last_error}`),
    ),
    problems.length > 0 &&
      card(
        "Transcripts with a problem",
        state.more_problems > 0 && h("span.quiet", `and ${number(state.more_problems)} more`),
        h("ul.rows", problems),
      ),
  ];
}

function tile(label, value, tone, about) {
  return h(
    ".card.figure.state",
    h("span", label),
    h("strong", dot(`var(--${tone})`), value),
    h("p.quiet", about),
  );
}

function monitor({ daemon, watching, paused }) {
  if (!watching.length) return tile("Monitor", "Off", "faint", "Only hooks capture sessions.");
  if (!daemon.pid) return tile("Monitor", "Stopped", "bad", "Transcripts wait on disk.");
  return tile(
    "Monitor",
    paused ? "Paused" : "Running",
    paused ? "warn" : "good",
    `Watching ${watching.join(", ")}.`,
  );
}

function queue({ service, queue: { pending, parked, held } }) {
  if (!service) return tile("Queue", "No service", "faint", "Everything stays on this machine.");
  const rest = [
    parked && `${number(parked)} refused.`,
    held && `${number(held)} held back.`,
    service.pull.set_aside && `${number(service.pull.set_aside)} pulled and set aside.`,
    service.pull.last_at ? `Last pull: ${ago(service.pull.last_at)}.` : "Nothing pulled yet.",
    `With ${service.url} as ${service.user}.`,
  ];
  return tile(
    "Queue",
    pending ? `${number(pending)} waiting` : "All sent",
    parked || service.error ? "warn" : "good",
    rest.filter(Boolean).join(" "),
  );
}

function hookTile({
  runs,
  missed_of_last_20: missed,
  latency_ms: latency,
  last_run_at: last,
  last_success_at: success,
}) {
  if (!runs) return tile("Hooks", "No runs", "faint", "No agent has called one yet.");
  const [value, tone] = missed
    ? [`${missed} missed`, "warn"]
    : last === success
      ? ["Working", "good"]
      : ["Failing", "bad"];
  return tile(
    "Hooks",
    value,
    tone,
    `${plural(runs, "run")}, half within ${Math.ceil(latency.p50)} ms.`,
  );
}

function agentTable(agents) {
  const state = (each) =>
    each.overdue
      ? badge("behind", "warn")
      : each.watched
        ? badge("watched", "good")
        : badge("not watched");
  const row = (each) => [
    agent(each.name),
    state(each),
    number(each.sessions),
    number(each.unimported),
    each.last_captured_at ? when(each.last_captured_at) : "never",
  ];
  return table(
    "Agents",
    ["Agent", "Monitor", "Sessions", "Not imported", "Last captured"],
    agents.map(row),
  );
}

function hookTable({ events }) {
  const faults = (n) => (n ? badge(number(n), "warn") : "0");
  const row = (each) => [
    agent(each.agent),
    each.event,
    number(each.runs),
    ...[each.latency_ms.p50, each.latency_ms.p95].map((ms) => `${Math.round(ms)} ms`),
    faults(each.missed_of_last_20),
    faults(each.errors),
    each.last_success_at ? when(each.last_success_at) : "never",
  ];
  return table(
    "Hooks",
    ["Agent", "Event", "Runs", "Median", "p95", "Missed of 20", "Errors", "Last success"],
    events.map(row),
  );
}
