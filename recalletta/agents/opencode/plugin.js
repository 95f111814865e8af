const FILE_TOOLS = ["read", "edit", "multiedit", "write"];

// opencode calls every export of a plugin, so there is only this one.
export const Recalletta = async ({ client, directory }) => {
  const isHeadless = process.argv.slice(2).includes("run");
  const isServer = process.argv.slice(2).includes("serve"); // as the SDK starts it
  const sessions = new Map();
  let reported = Promise.resolve(); // opencode does not wait for an event's handler

  /** A session that is resumed has no event of its own, so its first use opens it. */
  function open(id, info) {
    if (!sessions.has(id)) sessions.set(id, begin(id, info));
    return sessions.get(id);
  }

  async function begin(id, info) {
    info ??= (await inTime((async () => client.session.get({ path: { id } }))()))?.data;
    const facts = { session_id: id, cwd: info?.directory ?? directory };
    // `run --attach` prompts a server that is running already, but nobody may be asked a question.
    const bansQuestions = (rule) => rule.permission === "question" && rule.action === "deny";
    if (isHeadless || isServer || info?.permission?.some?.(bansQuestions)) facts.unattended = true;
    if (info?.parentID) Object.assign(facts, { agent_id: id, parent_id: info.parentID });
    // Never "resume": the system prompt is not stored, so the session has lost its context.
    const context = await tell("SessionStart", { ...facts, source: "startup" });
    return { facts, context, prompts: 0, undelivered: [], files: new Set() };
  }

  function wait(event, session) {
    if (isHeadless || session.facts.agent_id) return;
    waitForMail(event, session.facts, async (text) => {
      // With no agent named, a session in plan mode would wake with the right to edit.
      const body = { ...session.choices, parts: [{ type: "text", text }] };
      const path = { id: session.facts.session_id };
      const sent = await quietly(() => client.session.promptAsync({ path, body }))();
      if (!sent || sent.error) session.undelivered.push(text);
    });
  }

  async function observe({ type, properties: { sessionID, info } }) {
    if (type === "session.created") {
      const session = await open(info.id, info);
      if (!session.prompts) wait("SessionStart", session);
    } else if (type === "session.idle") {
      const session = await open(sessionID);
      const { prompts } = session;
      await tell("Stop", session.facts);
      if (session.prompts === prompts) wait("Stop", session);
    } else if (type === "session.compacted") {
      const session = await open(sessionID);
      session.files.clear();
      const context = await tell("SessionStart", { ...session.facts, source: "compact" });
      session.context = context || session.context;
    } else if (type === "session.deleted") {
      await close(info.id);
    }
  }

  /** Gives the hint on a call. Only a failed command or a new file starts the hook. */
  function reportTool({ facts, files }, tool, args, { output, metadata }) {
    if (tool === "bash" && metadata?.exit) return tellFailure(facts, args.command, output);
    if (FILE_TOOLS.includes(tool)) return tellFile(facts, files, args.filePath);
    if (tool !== "apply_patch" || !TOOL_HINTS) return "";
    return tell("PostToolUse", { ...facts, tool_input: { command: args.patchText } });
  }

  async function close(id) {
    const session = sessions.get(id);
    if (sessions.delete(id)) await tell("SessionEnd", (await session).facts);
  }

  return {
    // This runs before every model request.
    "experimental.chat.system.transform": quietly(async ({ sessionID }, output) => {
      const context = sessionID && (await open(sessionID)).context;
      if (context) output.system.push(context);
    }),

    "chat.message": quietly(async ({ sessionID }, { message, parts }) => {
      const session = await open(sessionID);
      session.prompts += 1;
      const { agent, model } = message;
      session.choices = { agent, model, variant: model?.variant };
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
      const prompt = typed.map((part) => part.text).join("\n");
      const context = await tell("UserPromptSubmit", { ...session.facts, prompt });
      const text = [...session.undelivered.splice(0), context].join("\n").trim();
      if (!text) return;
      const id = `${parts.at(-1).id}r`; // parts are ordered by id
      parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true });
    }),

    "tool.execute.after": quietly(async ({ tool, sessionID, args }, result) => {
      if (typeof result.output !== "string") return;
      const hint = await reportTool(await open(sessionID), tool, args, result);
      if (hint) result.output += `\n\n${hint}`;
    }),

    event: quietly(({ event }) => {
      if (!event.type.startsWith("session.")) return;
      reported = Promise.all([reported, quietly(observe)(event)]).then(() => {});
    }),

    dispose: quietly(async () => {
      await reported;
      await Promise.all([...sessions.keys()].map(close));
    }),
  };
};
