// Agents' changes to pinned text, which wait for the user to accept or drop them.

import { call } from "../api.js";
import { h } from "../dom.js";
import { address } from "../format.js";
import { acting, button, confirm, facts, notice, toast, when } from "../parts.js";

const STALE = "The entry has changed since this was proposed.";

export function proposal(page, shown) {
  const decide = (accept) =>
    call("kb/decide", { proposal: shown.id, seen: shown.version, accept });
  const accept = acting(async () => {
    const erases = shown.action === "erase";
    const question = h("p", `This will ${shown.summary}, also on the service if you sync.`);
    const done = await (erases
      ? confirm("Erase it for good?", question, "Erase", () => decide(true))
      : decide(true));
    if (!done) return;
    toast("Accepted.", ...done.notes);
    await page.reload(erases ? address("kb", { project: page.query.project }) : undefined);
  });
  const drop = acting(async () => {
    await decide(false);
    toast("Dropped.");
    await page.reload();
  });
  return h(
    "section.card",
    { "aria-label": `Proposal ${shown.id.slice(0, 8)}` },
    h(
      ".card-head",
      h(
        ".grows",
        h("h2", shown.heading),
        facts(shown.project ?? "All projects", when(shown.at)),
      ),
      h(".actions", button("Drop", drop), button("Accept", accept)),
    ),
    h(".card-body", shown.stale && notice("warn", STALE), h("pre.theirs", shown.preview)),
  );
}
