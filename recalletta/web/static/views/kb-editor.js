// Editing an entry. A draft outlasts a look at another view, but is kept only in memory.

import { call } from "../api.js";
import { fill, h, tree } from "../dom.js";
import { address, moment } from "../format.js";
import { acting, button, field, loader, notice, projectSelect, segments, toast } from "../parts.js";

const drafts = new Map();

addEventListener("beforeunload", (event) => drafts.size && event.preventDefault());

export const hasDraft = (entry) => drafts.has(entry.id);

/** The versions that were written without knowledge of the one that is shown. */
export function rivals(entry) {
  const name = (each) => `Version ${each.version}, ${moment(each.updated_at)}`;
  return entry.rivals.map((each) => h("div", h("p.quiet", name(each)), h("pre.theirs", each.text)));
}

/** `entry` is null for a new one. */
export function editor(page, entry) {
  const key = entry?.id ?? "new";
  const draft = drafts.get(key) ?? {
    text: entry?.text ?? "",
    seen: entry?.seen,
    path: "",
    project: page.query.project,
  };
  const [trouble, theirs, preview] = [
    h("div"),
    h(".stacked", entry && rivals(entry)),
    h(".prose.preview", { hidden: true }),
  ];
  const keep = () =>
    drafts.set(
      key,
      Object.assign(draft, { text: text.value, path: path.value, project: scope.value }),
    );
  const text = h("textarea.source", {
    value: draft.text,
    "aria-label": "Text, in Markdown",
    placeholder: "# A title\n\nMarkdown…",
  });
  const path = h("input", { value: draft.path, required: true, placeholder: "deploy/staging.md" });
  const scope = projectSelect(page, "All projects", draft.project);
  const render = loader(page, preview, async (signal) =>
    tree((await page.ask("kb/preview", { text: text.value }, signal)).tree),
  );
  const close = (id) => {
    drafts.delete(key);
    return page.reload(address(id ? `kb/${id}` : "kb", { project: page.query.project }));
  };

  async function save() {
    const place = entry
      ? { entry: entry.id, seen: draft.seen }
      : { path: path.value, project: scope.value || null };
    text.readOnly = true; // the editor is about to close, and would drop what is typed meanwhile
    try {
      const saved = await call("kb/save", { text: text.value, ...place });
      toast(saved.was_redacted ? "Saved. What looked like a secret was replaced." : "Saved.");
      await close(saved.id);
    } catch (error) {
      if (error.status !== 409) throw error;
      conflict(await call("kb/entry", { entry: entry.id }));
    } finally {
      text.readOnly = false;
    }
  }
  function conflict(latest) {
    const insist = acting(() => ((draft.seen = latest.seen), save()), trouble);
    const said =
      "This entry was changed while you were editing, so nothing was saved. Take what you need from its present text, below.";
    fill(
      theirs,
      h(
        "div",
        { role: "alert" },
        notice("warn", said, null, button("Save mine as the next version", insist)),
      ),
      h("pre.theirs", latest.text),
      rivals(latest),
    );
    theirs.scrollIntoView({ block: "nearest" });
  }
  function turn(mode) {
    [text.hidden, preview.hidden] = [mode !== "write", mode === "write"];
    if (mode !== "write") render();
  }
  function onkeydown(event) {
    if (!((event.ctrlKey || event.metaKey) && event.key === "s")) return;
    event.preventDefault();
    event.currentTarget.requestSubmit();
  }

  return h(
    "form",
    { onsubmit: acting(save, trouble), oninput: keep, onkeydown },
    h(
      ".card-head",
      h("h2", entry?.path ?? "New entry"),
      segments(
        "Mode",
        [
          ["write", "Write"],
          ["preview", "Preview"],
        ],
        "write",
        turn,
      ),
    ),
    h(
      ".card-body",
      !entry && h(".fields", field("Path", path), field("Project", scope)),
      text,
      preview,
      trouble,
      theirs,
    ),
    h(
      ".card-foot.actions",
      button("Discard", () => close(entry?.id)),
      h("button.button.primary", "Save"),
    ),
  );
}
