const SOURCES = { new: "clear", resume: "resume", fork: "fork" };
const FILE_TOOLS = ["read", "edit", "write"];

const note = (content, display) => ({ customType: "recalletta", content, display });

const factsOf = ({ cwd, hasUI, sessionManager }) => ({
  unattended: !hasUI,
  session_id: sessionManager.getSessionId(),
  transcript_path: sessionManager.getSessionFile(),
  cwd,
});

export default function (pi) {
  const on = (event, handler) => pi.on(event, quietly(handler));
  const files = new Set(); // those that this session has reported

  async function start(source, ctx) {
    files.clear();
    const context = await tell("SessionStart", { ...factsOf(ctx), source });
    if (context) await pi.sendMessage(note(context, false));
  }

  function wait(event, ctx) {
    if (!ctx.hasUI) return; // a headless run
    const options = { triggerTurn: true, deliverAs: "followUp" };
    waitForMail(event, factsOf(ctx), (text) => pi.sendMessage(note(text, true), options));
  }

  on("session_start", async ({ reason }, ctx) => {
    // With --continue or --session, the reason is "startup" too.
    const isOld = ctx.sessionManager.getEntries().some(({ type }) => type === "message");
    if (reason !== "reload") await start(SOURCES[reason] ?? (isOld ? "resume" : "startup"), ctx);
    wait("SessionStart", ctx);
  });

  on("before_agent_start", async ({ prompt, message }, ctx) => {
    prompt ??= message?.customType === "recalletta" ? message.content : "";
    const context = await tell("UserPromptSubmit", { ...factsOf(ctx), prompt });
    return context ? { message: note(context, false) } : undefined;
  });

  on("tool_result", async ({ toolName, input, content, isError }, ctx) => {
    let hint;
    if (toolName === "bash" && isError) {
      const output = content.map(({ text }) => text ?? "").join("\n");
      if (output.trimEnd().endsWith("Command aborted")) return;
      hint = await tellFailure(factsOf(ctx), input.command, output);
    } else if (FILE_TOOLS.includes(toolName) && !isError) {
      hint = await tellFile(factsOf(ctx), files, input.path);
    }
    // As a message of its own, the hint leaves the result as it was.
    if (hint) await pi.sendMessage(note(hint, false), { deliverAs: "steer" });
  });

  on("agent_settled", async (_, ctx) => {
    await tell("Stop", factsOf(ctx));
    wait("Stop", ctx);
  });

  on("session_compact", (_, ctx) => start("compact", ctx));

  on("session_shutdown", async ({ reason }, ctx) => {
    stopWaiting();
    if (reason !== "reload") await tell("SessionEnd", factsOf(ctx));
  });
}
