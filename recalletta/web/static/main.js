// Addresses, and the view that each one shows. A view is a function from a page to its nodes.

import { call, enter } from "./api.js";
import { fill, h, isShortcut } from "./dom.js";
import { address } from "./format.js";
import { empty, failure, loading } from "./parts.js";
import * as shell from "./shell.js";
import { context } from "./views/context.js";
import { forget } from "./views/forget.js";
import { health } from "./views/health.js";
import { kb } from "./views/kb.js";
import { overview } from "./views/overview.js";
import { rules } from "./views/rules.js";
import { search } from "./views/search.js";
import { session } from "./views/session.js";
import { setup } from "./views/setup.js";

const VIEWS = new Map(
  Object.entries({ overview, search, session, context, rules, kb, health, forget, setup }),
);
const SLOW = 200; // milliseconds, until which the last view stays

const main = document.getElementById("main");
const visits = new Map(); // what Back restores, for each entry of the history
let leaving = new AbortController();

function makePage(path, parameters, signal) {
  const key = history.state ?? Math.random();
  history.replaceState(key, "");
  const visit = visits.get(key) ?? visits.set(key, {}).get(key);
  addEventListener("scroll", () => (visit.top = scrollY), { signal, passive: true });
  const page = {
    signal,
    visit,
    id: path.split("/")[1],
    query: Object.fromEntries(new URLSearchParams(parameters)),
    mounted: () => {},
    /** Show this address afresh, or another in its place. */
    reload(hash = location.hash) {
      if (signal.aborted) return;
      history.replaceState(key, "", hash);
      return show();
    },
    ask: (name, body, own = signal) => call(name, body, own),
    /** Put a change of filters into the address, without a new entry in the history. */
    remember(changes) {
      if (!signal.aborted)
        history.replaceState(key, "", address(path, Object.assign(page.query, changes)));
    },
    async refresh() {
      shell.update((page.basics = await call("basics")));
    },
    /** Do something again and again, while the page is seen and its content is not in use. */
    every(seconds, box, act) {
      const isFree = () =>
        !document.hidden && box.ariaBusy !== "true" && !box.contains(document.activeElement);
      const timer = setInterval(() => isFree() && act(), seconds * 1000);
      signal.addEventListener("abort", () => clearInterval(timer));
    },
  };
  return page;
}

function lost() {
  const home = h("a.button", { href: address("overview") }, "Go to the overview");
  return [h("h1.unseen", "Not found"), empty("search", "There is no such page", null, home)];
}

function stopped(error) {
  const how = "Open the address that `recalletta ui` printed. Each run of it has a new one.";
  if (error.status === 401)
    return [h("h1.unseen", "Locked"), empty("lock", "This page is locked", how)];
  return [h(".page-head", h("h1", "That did not work")), failure(error, show)];
}

async function show() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  if (location.hash.startsWith("#token=")) {
    const key = location.hash.slice("#token=".length);
    history.replaceState(null, "", "#/");
    await enter(key);
  }
  const [, path, parameters] = /^#?\/?([^?]*)\??(.*)/s.exec(location.hash);
  const page = makePage(path, parameters, signal);
  const { top = 0 } = page.visit;
  let name = path.split("/")[0];
  document.querySelector("dialog")?.close();
  main.ariaBusy = true;
  const slow = setTimeout(() => signal.aborted || fill(main, h(".view", loading(5))), SLOW);
  let nodes;
  try {
    await page.refresh();
    const { is_set_up, is_monitoring, sessions } = page.basics;
    name ||= is_set_up || is_monitoring || sessions ? "overview" : "setup";
    if (!signal.aborted) shell.mark(name === "session" ? "search" : name);
    nodes = await (VIEWS.get(name) ?? lost)(page);
  } catch (error) {
    nodes = stopped(error);
  }
  clearTimeout(slow);
  if (signal.aborted) return;
  fill(main, h(".view", { "data-view": name }, nodes));
  document.title = `${page.title ?? main.querySelector("h1").textContent} · recalletta`;
  main.focus({ preventScroll: true });
  scrollTo(0, top);
  await page.mounted();
  if (!signal.aborted) main.ariaBusy = false;
}

addEventListener("hashchange", show);
addEventListener("keydown", (event) => {
  if (event.key !== "/" || !isShortcut(event)) return;
  event.preventDefault();
  const box = document.getElementById("query");
  if (box) box.select();
  else location.hash = address("search");
});
history.scrollRestoration = "manual";
shell.build();
show();
