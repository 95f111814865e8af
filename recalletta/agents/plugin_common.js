// Nothing here may throw, hang or keep the host alive, even once recalletta is gone.
import { spawn } from "node:child_process";
import { existsSync } from "node:fs";

const DEADLINE_MS = 3000; // the hook ends itself within 2 s

/** Start the hook. `done` gives its status and what it wrote to `stream`, and never rejects. */
function run(flags, payload, stream) {
  let child;
  const done = new Promise((resolve) => {
    const chunks = [];
    // The Python that COMMAND begins with may have been replaced by another.
    const [program, ...words] = existsSync(COMMAND[0]) ? COMMAND : PLAIN_COMMAND;
    const stdio = ["pipe", ...["stdout", "stderr"].map((s) => (s === stream ? "pipe" : "ignore"))];
    child = spawn(program, [...words, ...flags], { stdio, windowsHide: true });
    child.on("error", () => resolve({}));
    child.on("close", (status) => resolve({ status, text: Buffer.concat(chunks).toString() }));
    child[stream].on("error", () => {}).on("data", (chunk) => chunks.push(chunk));
    child.stdin.on("error", () => {}).end(JSON.stringify(payload));
  });
  return { child, done: done.catch(() => ({})) };
}

/** The promise's value, or nothing if it fails or is late. */
function inTime(promise) {
  let timer;
  const late = new Promise((resolve) => (timer = setTimeout(resolve, DEADLINE_MS)));
  return Promise.race([promise.catch(() => {}), late]).finally(() => clearTimeout(timer));
}

/** Report an event. Gives the context for the model, which is mostly empty. */
async function tell(event, facts) {
  const { child, done } = run([], { hook_event_name: event, ...facts }, "stdout");
  const answer = await inTime(done);
  try {
    if (!answer) child.kill("SIGKILL");
    const context = JSON.parse(answer.text).hookSpecificOutput.additionalContext;
    return typeof context === "string" ? context : "";
  } catch {
    return "";
  }
}

const OUTPUT_END = 16000; // how many characters of each end of an output are sent

/** Report a shell command that failed. Gives the hint on it, which is mostly empty. */
async function tellFailure(facts, command, output) {
  if (!TOOL_HINTS) return "";
  const isLong = output.length > 2 * OUTPUT_END;
  const error = isLong ? `${output.slice(0, OUTPUT_END)}\n${output.slice(-OUTPUT_END)}` : output;
  return tell("PostToolUseFailure", { ...facts, tool_input: { command }, error });
}

/** Report a file that was read or edited, unless it is in the set `seen`. Gives the hint on it. */
async function tellFile(facts, seen, path) {
  if (!TOOL_HINTS || typeof path !== "string" || seen.has(path)) return "";
  seen.add(path);
  return tell("PostToolUse", { ...facts, tool_input: { file_path: path } });
}

const waiters = new Set();

/** Wait for a message from another session. A prompt or a newer waiter ends this one. */
function waitForMail(event, facts, deliver) {
  if (!MESSAGES) return;
  const { child, done } = run(["--wait"], { hook_event_name: event, ...facts }, "stderr");
  if (!child) return;
  waiters.add(child);
  child.unref();
  child.stderr?.unref?.();
  done
    .then(({ status, text }) => {
      waiters.delete(child);
      if (status === 2 && text.trim()) return deliver(text.trim());
    })
    .catch(() => {});
}

function stopWaiting() {
  for (const child of waiters) child.kill();
}

/** A handler whose failure the host never sees. */
function quietly(handler) {
  return async (...inputs) => {
    try {
      return await handler(...inputs);
    } catch {
      return undefined;
    }
  };
}
