"""Teaching rules to one repository, and asking what its agents are given, in this process."""

from recalletta import agents, config
from recalletta.agents.hooks import HookCall
from recalletta.context import injection, rules
from recalletta.context.delivery_log import DeliveryLog
from recalletta.mcp.caller import Caller
from recalletta.mcp.dispatch import ToolDispatcher
from recalletta.mcp.tool_declarations import TOOLS
from recalletta.model import stable_id
from recalletta.rules import lifecycle, scan
from recalletta.store import projects
from recalletta.store import rules as rows
from tests.support.transcripts import Claude


class Teacher:
    def __init__(self, machine, memory, name="shop"):
        self.machine, self.memory, self.store = machine, memory, memory.store
        self.repo = machine.repository(name)
        where = projects.inspect_folder(config.load(), str(self.repo))
        self.project = projects.register_folder(self.store, where).id

    def neighbour(self):
        return Teacher(self.machine, self.memory, "blog")

    def correct(self, text, everywhere=False):
        scope = None if everywhere else self.project
        return lifecycle.correct(self.store, config.load(), text, scope)

    def session(self, prompt):
        """A stored session that has this prompt."""
        self.memory.take(transcript := Claude(self.machine.home, self.repo).turn(prompt))
        return transcript

    def say(self, text, session=None, everywhere=False, **more):
        """Propose words that the user typed, in a new session unless one is given."""
        stored = self.memory.session((session or self.session(text)).id)
        return self.propose(text, "prompt", stored.id, text, everywhere, **more)

    def propose(self, text, source="agent", session=None, quote=None, everywhere=False, **more):
        scope = None if everywhere else self.project
        more |= {"project": scope, "source": source, "session": session, "quote": quote}
        return lifecycle.propose(self.store, config.load(), text, **more)

    def report(self, rule, quote, session=None):
        """Call the MCP tool, and return its answer and the rule stated last."""
        environment = {"CLAUDE_CODE_SESSION_ID": session.id} if session else {}
        answerer = ToolDispatcher(Caller(str(self.repo), "claude", environment), None)
        answer = answerer.call_tool(TOOLS["report_correction"], {"rule": rule, "quote": quote}, {})
        assert not answer.failed, answer.text
        return answer.text, rows.select(self.store, "pk = (SELECT max(pk) FROM rules)")[0]

    def now(self, rule):
        return rows.get(self.store, rule.id)

    def in_force(self):
        return [rule.text for rule in rules.list_in_force(self.store, self.project)]

    def given(self, prompt="", agent="claude", session="new", source="startup", **variables):
        """What the prompt hook injects, or without a prompt the start hook."""
        kind = "prompt" if prompt else "start"
        call = HookCall(kind, kind, session, str(self.repo), prompt=prompt, source=source)
        settings = config.load({f"RECALLETTA_{k.upper()}": v for k, v in variables.items()})
        build = injection.build_for_prompt if prompt else injection.build_for_start
        log = DeliveryLog(stable_id(agent, session))
        return build(
            self.store, self.memory.index, settings, agents.get_agent(agent), call, log
        ).text


def write_files(repo, files):
    for name, text in files.items():
        (repo / name).parent.mkdir(parents=True, exist_ok=True)
        (repo / name).write_bytes(text.encode() if isinstance(text, str) else text)


def scanned_texts(repo):
    return [finding.text for finding in scan.find_rules(str(repo))]
