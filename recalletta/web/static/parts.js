// The pieces that several views are made of.

import { fill, h, sentence } from "./dom.js";
import { address, ago, moment } from "./format.js";
import { icon } from "./icons.js";

const COLOURS = 6;

export const colour = (n) => `var(--series-${n >= 0 && n < COLOURS ? n : "rest"})`;
// The server appends the --agent-NAME variables to base.css, from the registry of agents.
export const agentColour = (name) => `var(--agent-${CSS.escape(name)}, var(--series-rest))`;
export const dot = (shade) => h("span.dot", { "--shade": shade });
export const agent = (name) => h("span.agent", dot(agentColour(name)), name);
export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, text);
export const when = (at) => h("time", { datetime: at, title: moment(at) }, ago(at));
export const owner = (name) => name && badge(`from ${name}`, "info");
export const title = (session) => session.title || "Untitled session";

export function facts(...items) {
  return h(
    "span.facts",
    items.filter(Boolean).map((item) => h("span", item)),
  );
}

export function heading(text, about, ...actions) {
  const words = h("div", h("h1", text), about && h("p.about", about));
  return h(".page-head", words, actions.length > 0 && h(".actions", actions));
}

export function card(name, actions, ...body) {
  return h("section.card", h(".card-head", h("h2", name), actions), body);
}

export function button(label, onclick, kind = "plain", attributes = {}) {
  return h(`button.button.${kind}`, { type: "button", onclick, ...attributes }, label);
}

export function iconButton(name, label, onclick) {
  return button(icon(name), onclick, "square", { "aria-label": label, title: label });
}

export const field = (label, control) => h("label.field", h("span", label), control);

/** `choices` are pairs of a value and its label. */
export function select(label, choices, chosen, change = () => {}) {
  const isKnown = !chosen || choices.some(([value]) => value === chosen);
  const options = [...choices, ...(isKnown ? [] : [[chosen, chosen]])].map(([value, text]) =>
    h("option", { value, selected: value === (chosen ?? "") }, text),
  );
  return h("select", { "aria-label": label, onchange: (e) => change(e.target.value) }, options);
}

export function projectSelect(page, none, chosen, change) {
  const choices = page.basics.projects.map((project) => [project.id, project.name]);
  return select("Project", [["", none], ...choices], chosen, change);
}

export function segments(label, choices, chosen, change) {
  const buttons = choices.map(([value, text, name]) => {
    const onclick = ({ currentTarget }) => {
      for (const other of buttons) other.ariaPressed = other === currentTarget;
      change(value);
    };
    const state = { "aria-pressed": String(value === chosen), "aria-label": name, title: name };
    return h("button", { type: "button", onclick, ...state }, text);
  });
  return h(".segments", { role: "group", "aria-label": label }, buttons);
}

export function table(label, columns, rows) {
  const head = h(
    "thead",
    h(
      "tr",
      columns.map((name) => h("th", { scope: "col" }, name)),
    ),
  );
  const body = h(
    "tbody",
    rows.map((cells) =>
      h(
        "tr",
        cells.map((cell) => h("td", cell)),
      ),
    ),
  );
  return h(
    ".scrolls",
    { tabindex: 0, role: "group", "aria-label": label },
    h("table.data", head, body),
  );
}

export function sessionRow(session, end = when(session.updated_at)) {
  const href = session.is_stored !== false && address(`session/${session.id}`);
  const name = session.is_stored === false ? "A new session" : title(session);
  const about = facts(agent(session.agent), session.project, owner(session.owner));
  return h("li", h(href ? "a.row" : ".row", { href }, h(".grows", h(".name", name), about), end));
}

export function empty(picture, name, about, ...actions) {
  const words = [h("p.name", name), about && h("p", sentence(about))];
  return h(".empty", h("span.disc", icon(picture)), words, actions);
}

export const loading = (lines = 3) =>
  h(
    ".loading",
    { role: "status", "aria-label": "Loading" },
    Array.from({ length: lines }, () => h("i")),
  );

export function notice(tone, text, fix, ...actions) {
  const next =
    fix && h("p.next", "Next: ", /^recalletta [^,]*$/.test(fix) ? h("code", fix) : sentence(fix));
  const picture = icon({ good: "check", info: "info" }[tone] ?? "warning");
  return h(`.notice.${tone}`, picture, h(".grows", h("p", sentence(text)), next), actions);
}

export function failure(error, retry) {
  const fix = error.status === 401 ? "open the address that `recalletta ui` printed" : error.fix;
  return h(
    "div",
    { role: "alert" },
    notice("bad", error.message, fix, retry && button("Try again", retry)),
  );
}

/** Returns a function that fills `box` with what `make` gives. A newer run cancels an older one. */
export function loader(page, box, make) {
  let latest;
  page.signal.addEventListener("abort", () => latest?.abort());
  return async function load() {
    latest?.abort();
    const { signal } = (latest = new AbortController());
    box.ariaBusy = true;
    if (!box.firstChild) fill(box, loading());
    const made = await make(signal).catch((error) => failure(error, load));
    if (signal.aborted) return;
    if (made !== undefined) fill(box, made);
    box.ariaBusy = false;
  };
}

/** A handler that runs once at a time, and tells of a refusal in `box`, or else in a toast. */
export function acting(act, box) {
  let isBusy = false;
  return async (event) => {
    event.preventDefault();
    if (isBusy) return;
    const control = event.submitter ?? event.currentTarget;
    control.ariaDisabled = isBusy = true;
    try {
      if (box) fill(box);
      await act();
    } catch (error) {
      if (box) fill(box, failure(error));
      else toast(error.message);
    } finally {
      control.ariaDisabled = isBusy = false;
    }
  };
}

/** For a button that may have just come under the pointer: half of a double click is no consent. */
export const deliberate = (handler) => (event) => event.detail > 1 || handler(event);

export function toast(...lines) {
  const node = h(
    ".toast",
    lines.map((line) => h("p", sentence(line))),
  );
  fill(document.getElementById("toasts"), node);
  setTimeout(() => node.remove(), 3000 + 50 * lines.join("").length);
}

/** Ask before something that cannot be undone. Resolves to what `act` gave, or to nothing. */
export function confirm(question, body, verb, act) {
  return new Promise((resolve) => {
    let isActing = false;
    const trouble = h("div");
    const agree = acting(async () => {
      cancel.disabled = isActing = true;
      fill(trouble, h("p.quiet", "Erasing. With a long history this takes a while."));
      resolve(await act().finally(() => (cancel.disabled = isActing = false)));
      dialog.close();
    }, trouble);
    const cancel = button("Cancel", () => dialog.close(), "plain", { autofocus: true });
    const dialog = h(
      "dialog",
      {
        "aria-labelledby": "question",
        oncancel: (event) => isActing && event.preventDefault(),
        onclose: () => (dialog.remove(), resolve()),
      },
      h("h2", { id: "question" }, question),
      body,
      trouble,
      h(".actions", cancel, button(verb, deliberate(agree), "danger")),
    );
    document.body.append(dialog);
    dialog.showModal();
  });
}
