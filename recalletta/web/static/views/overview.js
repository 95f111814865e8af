import { h } from "../dom.js";
import { address, number } from "../format.js";
import { badge, card, empty, heading, loader, notice, segments, sessionRow } from "../parts.js";
import { chart } from "./chart.js";

const PERIODS = [
  ["14", "14 days"],
  ["30", "30 days"],
  ["90", "90 days"],
  ["365", "Year"],
];
const GROUPINGS = [
  ["agent", "By agent"],
  ["project", "By project"],
];
const TONES = { working: "good", active: "good", idle: "plain" };

export async function overview(page) {
  const { basics } = page;
  const [plot, now] = [h("div"), h(".columns")];
  const days = () => page.query.days ?? "30";
  const draw = loader(page, plot, async (signal) =>
    chart(page, await page.ask("activity", { days: Number(days()) }, signal)),
  );
  const look = loader(page, now, async (signal) => lists(await page.ask("live", {}, signal)));
  const choose = (name) => (value) => (page.remember({ [name]: value }), draw());
  await Promise.all([draw(), look()]);
  page.every(5, now, look);
  const controls = h(
    ".actions",
    segments("Grouping", GROUPINGS, page.query.by ?? "agent", choose("by")),
    segments("Period", PERIODS, days(), choose("days")),
  );
  const offer = h("a.button.primary", { href: address("setup") }, "Set up");
  return [
    heading("Overview", "What your agents have done, and what they remember of it."),
    !basics.is_set_up &&
      notice(
        "info",
        "Your agents are not set up yet, so they are given none of this memory.",
        null,
        offer,
      ),
    h(
      ".figures",
      figure("Sessions", basics.sessions, address("search")),
      figure("Knowledge entries", basics.entries, address("kb")),
      figure("Active rules", basics.rules, address("rules", { status: "active" })),
      figure("Rules to review", basics.candidates, address("rules", { status: "candidate" })),
    ),
    card("Activity", controls, plot),
    now,
  ];
}

function figure(label, count, href) {
  return h("a.card.figure", { href }, h("span", label), h("strong", number(count)));
}

function lists({ live, recent }) {
  const running = live.map((session) =>
    sessionRow(session, badge(session.state, TONES[session.state])),
  );
  const rows = (items) => items.length > 0 && h("ul.rows", items);
  return [
    card(
      "Live now",
      null,
      rows(running) ||
        empty("health", "No session is running", "One shows here as soon as an agent starts."),
    ),
    card(
      "Recent sessions",
      h("a.more", { href: address("search") }, "All sessions"),
      rows(recent.map((session) => sessionRow(session))) ||
        empty(
          "search",
          "No sessions yet",
          "`recalletta import` reads those that your agents have kept.",
        ),
    ),
  ];
}
