// A transcript of any length. Each page of steps is a gap of about its size until it comes near.

import { fill, h } from "../dom.js";
import { failure, loading } from "../parts.js";
import { step } from "./step.js";

const GUESS = 64; // pixels for a step
const TOP = 140; // below the bars that stay in view

export function transcript(page, session) {
  const loads = new Map();
  let chosen = null; // the step that was last gone to, until the user scrolls on
  let pending = null; // the latest jump, until it has landed; it calls off any earlier one
  const boxes = Array.from({ length: Math.ceil(session.steps / session.page) }, (_, n) => {
    const size = Math.min(session.page, session.steps - n * session.page);
    return h(".steps.gap", { "--height": `${size * GUESS}px` });
  });
  const node = h(".transcript", boxes);
  const near = new IntersectionObserver(
    (seen) => seen.forEach((each) => each.isIntersecting && load(boxes.indexOf(each.target))),
    { rootMargin: "1200px" },
  );
  page.signal.addEventListener("abort", () => near.disconnect());

  const inView = () =>
    [...node.querySelectorAll(".steps:not(.gap) > *")].find(
      (each) => each.getBoundingClientRect().bottom > TOP,
    );
  const at = (n) => node.querySelector(`[data-step="${n}"]`);
  const isSeen = (each) => {
    const { top, bottom } = each.getBoundingClientRect();
    return bottom > 0 && top < innerHeight;
  };
  const anchor = () =>
    chosen !== null && at(chosen) && isSeen(at(chosen)) ? at(chosen) : inView();
  const current = () => pending?.step ?? Number(anchor()?.dataset.step ?? 0);

  /** Fill a page, while what the user is reading stays where it is. */
  function place(n, steps) {
    const held = anchor();
    const [number, before] = [
      held && isSeen(held) && held.dataset.step,
      held?.getBoundingClientRect().top,
    ];
    steps.forEach((each, offset) => (each.dataset.step = n * session.page + offset));
    fill(boxes[n], steps).classList.remove("gap");
    if (number && at(number)) scrollBy(0, at(number).getBoundingClientRect().top - before);
  }

  function load(n) {
    if (loads.has(n)) return loads.get(n);
    if (!boxes[n].firstChild) fill(boxes[n], loading(6));
    const request = { session: session.id, page: n, query: page.query.q ?? "" };
    const done = page.ask("session/steps", request).then(
      ({ steps }) =>
        loads.get(n) === done &&
        place(
          n,
          steps.map((each) => step(page, session, each)),
        ),
      (error) => (
        loads.delete(n),
        fill(
          boxes[n],
          failure(error, () => load(n)),
        )
      ),
    );
    return loads.set(n, done).get(n);
  }

  async function go(n, isMatch = false) {
    if (n < 0) return;
    const jump = (pending = { step: n });
    try {
      await load(Math.floor(n / session.page));
      if (isMatch && pending === jump) await at(n)?.unfold?.();
      if (pending === jump) land(n, isMatch);
    } finally {
      if (pending === jump) pending = null;
    }
  }

  function land(n, isMatch) {
    const target = at((chosen = n));
    if (!target || page.signal.aborted) return;
    node.querySelector(".found")?.classList.remove("found");
    target.classList.toggle("found", isMatch);
    target.scrollIntoView();
    const mark = isMatch && target.querySelector("mark");
    if (mark && mark.getBoundingClientRect().bottom > innerHeight * 0.8)
      mark.scrollIntoView({ block: "center" });
  }

  const watch = () => boxes.forEach((box) => near.observe(box));
  return {
    node,
    go,
    current,
    /** At the step that Back returns to, else at the one that a link names. */
    async start(named) {
      const { step: left } = page.visit;
      if (left || named !== null) await go(left || named, !left || left === named);
      else if (boxes.length) await load(0);
      watch();
      const note = () => (page.visit.step = current());
      addEventListener("scroll", note, { signal: page.signal, passive: true });
    },
    /** The words to mark have changed. */
    outdate() {
      loads.clear();
      near.disconnect();
      watch();
    },
  };
}
