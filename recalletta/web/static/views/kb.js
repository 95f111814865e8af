import { call } from "../api.js";
import { fill, h, tree } from "../dom.js";
import { address, moment, plural } from "../format.js";
import { icon } from "../icons.js";
import {
  acting,
  badge,
  button,
  confirm,
  empty,
  facts,
  failure,
  heading,
  iconButton,
  notice,
  owner,
  projectSelect,
  select,
  toast,
  when,
} from "../parts.js";
import { editor, hasDraft, rivals } from "./kb-editor.js";
import { proposal } from "./kb-proposals.js";

const CONCURRENT =
  "This entry was edited in more than one place at once, and each text is kept. Saving an edit settles it.";

export async function kb(page) {
  const { project } = page.query;
  const { entries, proposals } = await page.ask("kb", { project: project || null });
  const pane = h("section.card.entry", { "aria-label": "Entry" });
  const chosen = page.id ?? entries[0]?.id;
  const create = (kind) =>
    h(`a.button.${kind}`, { href: address("kb/new", { project }) }, icon("plus"), "New entry");
  const filter = projectSelect(
    page,
    "All projects",
    project,
    (key) => (location.hash = address("kb", { project: key })),
  );
  const head = heading(
    "Knowledge",
    "Notes that every agent can find. Pinned ones are given at each start.",
    filter,
    create("primary"),
  );
  const waiting = proposals.map((each) => proposal(page, each));
  if (!chosen) {
    return [
      head,
      waiting,
      empty(
        "kb",
        "No entries yet",
        "Write down what an agent should not have to work out twice.",
        create("plain"),
      ),
    ];
  }
  if (chosen === "new") fill(pane, editor(page, null));
  else await open(page, pane, chosen).catch((error) => fill(pane, failure(error)));
  page.mounted = () => pane.querySelector("input")?.focus();
  const back = h("a.back", { href: address("kb", { project }) }, icon("left"), "All entries");
  return [
    head,
    waiting,
    h(".library", { "data-open": Boolean(page.id) }, shelves(entries, chosen, project), back, pane),
  ];
}

function shelves(entries, chosen, project) {
  const link = (entry) =>
    h(
      "li",
      h(
        "a",
        {
          href: address(`kb/${entry.id}`, { project }),
          "aria-current": entry.id === chosen && "true",
        },
        h(
          ".grows",
          h(".name", entry.title || entry.path),
          h(".path", entry.path, entry.owner && ` · from ${entry.owner}`),
        ),
        entry.concurrent_versions.length > 0 && badge("to merge", "warn"),
        entry.pinned && [icon("pin"), h("span.unseen", "pinned")],
      ),
    );
  const groups = [...Map.groupBy(entries, (entry) => entry.project ?? "For all projects")];
  return h(
    "nav.shelves",
    { "aria-label": "Entries" },
    groups.map(([name, own]) => [h("h2", name), h("ul", own.map(link))]),
  );
}

async function open(page, pane, id) {
  const entry = await page.ask("kb/entry", { entry: id, version: page.query.version });
  const edit = () => fill(pane, editor(page, entry)).querySelector("textarea").focus();
  if (hasDraft(entry)) return fill(pane, editor(page, entry));
  const pin = acting(async () => {
    await call("kb/pin", { entry: id, pinned: !entry.pinned });
    await page.reload();
  });
  const erase = acting(async () => {
    const what = `${entry.path} and its ${plural(entry.versions.length, "version")} go from here, and from the service and your other machines if you sync.`;
    const act = () => call("kb/erase", { entry: id, seen: entry.seen });
    const done = await confirm("Erase this entry for good?", h("p", what), "Erase", act);
    if (!done) return;
    toast(`Erased ${entry.path}.`, ...done.notes);
    await page.reload(address("kb", { project: page.query.project }));
  });
  const label = (v) => [v.version_id, `Version ${v.version}, ${moment(v.updated_at)}`];
  const choose = (version) => (page.remember({ version }), page.reload());
  const isCurrent = entry.read.version_id === entry.version_id;
  const actions = [
    button(entry.pinned ? "Unpin" : "Pin", pin),
    !entry.owner && [button("Edit", edit), iconButton("forget", "Erase", erase)],
  ];
  fill(
    pane,
    h(
      ".card-head",
      h(
        ".grows",
        h("h2", entry.path),
        facts(
          entry.project ?? "All projects",
          when(entry.read.updated_at),
          entry.read.author === "agent" && badge("written by an agent", "warn"),
          owner(entry.owner),
        ),
      ),
      h(".actions", actions),
    ),
    h(
      ".card-body",
      entry.rivals.length > 0 && notice("warn", CONCURRENT),
      !isCurrent && notice("info", "This is not the version that agents are given."),
      h(".prose", tree(entry.tree)),
      rivals(entry),
    ),
    entry.versions.length > 1 &&
      h(".card-foot", select("Version", entry.versions.map(label), entry.read.version_id, choose)),
  );
}
