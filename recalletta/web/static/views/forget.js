import { call } from "../api.js";
import { h } from "../dom.js";
import { day, number } from "../format.js";
import {
  acting,
  agent,
  card,
  confirm,
  facts,
  field,
  heading,
  notice,
  owner,
  projectSelect,
  title,
  toast,
} from "../parts.js";

const SESSIONS_GO =
  "Their messages, subagents and the candidate rules learned only there go from the store, the index, the service and your other machines.";
const TEXT_GOES = "It is replaced wherever it is stored, and in whatever is captured later.";
const STAYS =
  "The agents' own transcript files stay, and are not read in again. This cannot be undone.";

/** Show what would go, and erase it if the user agrees. Resolves to whether they did. */
export async function askToForget(request) {
  const plan = await call("forget", request);
  const row = (session) =>
    h(
      "li.row",
      h(
        ".grows",
        h(".name", request.text ? `Session ${session.id.slice(0, 8)}` : title(session)),
        facts(
          agent(session.agent),
          session.project,
          day(session.started_at),
          session.relation,
          owner(session.owner),
        ),
      ),
    );
  const rows = [
    plan.sessions.map(row),
    plan.more > 0 && h("li.row.quiet", `And ${number(plan.more)} more`),
  ];
  const detail = ([what, text]) => h("li.row", h(".grows", h("div", text), facts(what)));
  const otherCases = h("input", { type: "checkbox", checked: true });
  const body = [
    h("p", request.text ? TEXT_GOES : SESSIONS_GO),
    plan.sessions.length > 0 &&
      h("ul.rows.card.doomed", { tabindex: 0, "aria-label": "Sessions" }, rows),
    plan.matching && h("p", plan.matching),
    plan.staying && h("p", `${plan.staying} To erase that too, cancel and tick the box.`),
    plan.rows.length > 0 &&
      h(
        "ul.rows.card.doomed",
        { tabindex: 0, "aria-label": request.text ? "Excerpts" : "The rest of the project" },
        plan.rows.map(detail),
      ),
    plan.other_cases &&
      h("label.check", otherCases, `Forget the other letter cases too: ${plan.other_cases}`),
    plan.notes.map((note) => notice("warn", note)),
    h("p.quiet", STAYS),
  ];
  const done = await confirm(`Forget ${plan.what}?`, body, "Forget for good", () =>
    call("forget", { ...request, match_case: !otherCases.checked, confirmed: plan.seen }),
  );
  if (done) toast(`Forgot ${done.what}.`, ...done.notes);
  return Boolean(done);
}

export function forget(page) {
  const project = projectSelect(page, "Any project");
  const before = h("input", { type: "date" });
  const everything = h("input", { type: "checkbox" });
  const text = h("textarea", { rows: 2, required: true, autocomplete: "off", spellcheck: "false" });
  const form = (about, fields, request) => {
    const trouble = h("div");
    const onsubmit = acting(async () => (await askToForget(request())) && page.reload(), trouble);
    return h(
      "form.card-body",
      { onsubmit },
      h("p.quiet", about),
      fields,
      trouble,
      h(".actions", h("button.button", "See what would go")),
    );
  };
  return [
    heading("Forget", "Erase for good. You see what would go before anything does."),
    h(
      ".columns",
      card(
        "Sessions",
        null,
        form(
          "All of a project's, all before a date, or both. To forget one session, open it.",
          [
            h(".fields", field("Project", project), field("Ended before", before)),
            h("label.check", everything, "Also the project's rules, entries and linked memories"),
          ],
          () => ({
            project: project.value || null,
            before: before.value || null,
            everything: everything.checked,
          }),
        ),
      ),
      card(
        "A piece of text",
        null,
        form(
          "A password or a name that slipped through. The sessions stay.",
          field("The exact text", text),
          () => ({ text: text.value }),
        ),
      ),
    ),
  ];
}
