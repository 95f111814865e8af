const SOURCES = { new: "clear", resume: "resume", fork: "fork" };

const note = (content, display) => ({ customType: "recalletta", content, display });

const factsOf = ({ cwd, hasUI, sessionManager }) => ({
  unattended: !hasUI,
  session_id: sessionManager.getSessionId(),
  transcript_path: sessionManager.getSessionFile(),
  cwd,
});

export default function (pi) {
  const on = (event, handler) => pi.on(event, quietly(handler));

  async function start(source, ctx) {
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
