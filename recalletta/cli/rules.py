"""Teaching: `correct`, `review`, `confirm`, `reject`, `list` and `compile`."""

import sys
from collections.abc import Callable
from typing import Annotated

import typer

from recalletta import config as settings
from recalletta import files
from recalletta.cli import options, output, viewer
from recalletta.cli.options import AsJson, ProjectName
from recalletta.config import Config
from recalletta.errors import UsageError
from recalletta.model import SHORT_ID, Json, Project
from recalletta.rules import lifecycle, teammates
from recalletta.store import projects, rules
from recalletta.store.database import Store
from recalletta.store.privacy import policy
from recalletta.store.rules import Rule

app = typer.Typer()

Text = Annotated[list[str], typer.Argument(metavar="TEXT", help="The rule, in plain words.")]
Everywhere = Annotated[bool, typer.Option("--global", help="For all projects, not only this one.")]
RuleId = Annotated[str, typer.Argument(metavar="ID", help="A rule's id, or the start of it.")]

_ORDER = ("active", "candidate", "superseded", "rejected")
_NO_EVIDENCE = {rules.UNATTENDED: "from an unattended run", rules.TASK: "perhaps for one task"}


def row(shown: Json) -> tuple[str, str, str, str]:
    notes = ["risky"] if shown["risky"] and shown["status"] == "candidate" else []
    if author := shown["author"]:
        notes.append(f"from {author}")
    elif (
        shown["status"] == "candidate"
        and shown["source"] not in rules.ASKED_FOR
        and not shown["evidence"]
    ):
        notes.append(_NO_EVIDENCE.get(shown["source"], "not found in your words"))
    if winner := shown.get("withheld_by"):
        notes.append(f"withheld by {winner[:SHORT_ID]}")
    text = shown["text"] + (f"  [{', '.join(notes)}]" if notes else "")
    return shown["id"][:SHORT_ID], shown["status"], shown["project"] or "all projects", text


def selected(store: Store, config: Config, spelling: str | None) -> list[Rule]:
    """The rules of one project, or of all that may be seen from here, with those for all."""
    every = [*rules.select(store), *teammates.waiting(store)]
    if spelling is not None:
        viewed = options.known_project(store, config, spelling)
        found = [rule for rule in every if rule.project in (None, viewed)]
    else:
        hidden = options.scope(store, config, None).hidden
        found = [rule for rule in every if rule.project not in hidden]
    return sorted(found, key=lambda rule: _ORDER.index(rule.status))


def _place(store: Store, config: Config, spelling: str | None) -> projects.Place | None:
    """The named folder or this one; or a folder of the named project, if it has one here."""
    if spelling is None or files.is_folder(spelling):
        return projects.place(config, spelling or options.cwd())
    folder = projects.folder_of(store, options.named_project(store, config, spelling).id)
    return projects.place(config, folder) if folder else None


def _taught(store: Store, config: Config, spelling: str | None, everywhere: bool) -> str | None:
    """The project that a new rule is for."""

    if everywhere and spelling is not None:
        raise UsageError("Give -r or --global, not both. Nothing was saved.")
    if everywhere:
        return None
    expected: Project | None = None
    if spelling and not files.is_folder(spelling):
        expected = projects.expect(store, spelling)
    if expected:
        output.note(f"{expected.name} has no session yet. Its first one will get this rule.")
    return (expected or options.taken_project(store, config, spelling)).id


def _change(as_json: bool, change: Callable[[Store, Config], Rule]) -> Rule:
    """Make a change, and show the rule and what became of others."""
    config = settings.load()
    with Store() as store, store.transaction():
        before = {rule.id: rule.text for rule in rules.select(store, "status = 'active'")}
        rule = change(store, config)
        ended = [r for r in rules.select(store, "superseded_by = ?", rule.id) if r.id in before]
        shown, *others = viewer.described_rules(store, [rule, *ended])
    if as_json:
        output.as_json(shown | {"supersedes": [other["id"] for other in others]})
    else:
        output.table([row(each) for each in (shown, *others)], ("bold", "", "dim"))
    if before.get(rule.id, rule.text) != rule.text:
        output.note(f"It was worded: {before[rule.id]}")
    return rule


@app.command()
def correct(
    text: Text, project: ProjectName = None, everywhere: Everywhere = False, as_json: AsJson = False
) -> None:
    """Make a rule that every agent is given from now on, in this project."""
    from recalletta.cli import invoker

    def change(store: Store, config: Config) -> Rule:
        words = lifecycle.worded(store, config, " ".join(text))
        return lifecycle.correct(store, config, words, _taught(store, config, project, everywhere))

    if invoker.is_user(f"Make this a rule: {lifecycle.flat(' '.join(text))}?"):
        _change(as_json, change)
    else:
        _propose(text, project, everywhere, as_json, "agent")


@app.command()
def review(
    text: Text, project: ProjectName = None, everywhere: Everywhere = False, as_json: AsJson = False
) -> None:
    """Make a candidate rule from code-review feedback."""
    from recalletta.cli import invoker

    _propose(text, project, everywhere, as_json, "agent" if invoker.agent() else "review")


def _propose(
    text: list[str], project: str | None, everywhere: bool, as_json: bool, source: str
) -> None:
    """Make a candidate that changes no other rule, and say how the user makes it active."""

    def change(store: Store, config: Config) -> Rule:
        words = lifecycle.worded(store, config, " ".join(text))
        scope = _taught(store, config, project, everywhere)
        if source == "agent" and everywhere:
            here = projects.at(store, projects.place(config, options.cwd()))
            scope = here.id if here and projects.is_private(store, here.id) else None
        viewer.require_may_write(store, config, scope)
        rule = lifecycle.propose(
            store, config, words, project=scope, source=source, session=None, quote=None
        )
        assert rule  # its words have passed
        return rule

    if (rule := _change(as_json, change)).status == "active":
        return
    command = f"recalletta confirm {rule.id[:SHORT_ID]}"
    if source == "agent":
        output.note(f"It is not in force until the user runs, in their own terminal: {command}")
    else:
        output.note(f"To make it active: {command}")


@app.command()
def confirm(rule: RuleId, as_json: AsJson = False) -> None:
    """Make a candidate active, or bring back a rejected or superseded rule."""
    _decide(rule, "confirm", lifecycle.confirm, as_json)


@app.command()
def reject(rule: RuleId, as_json: AsJson = False) -> None:
    """Withdraw a rule or a candidate. It is not learned again by itself."""
    _decide(rule, "reject", lifecycle.reject, as_json)


def _decide(name: str, verb: str, decide: Callable[[Store, Rule], Rule], as_json: bool) -> None:
    """Confirm or reject a rule for the user, who is asked before the store is locked."""
    from recalletta.cli import invoker

    with Store() as store:
        rule = teammates.find(store, name)
    short = rule.id[:SHORT_ID]
    invoker.require_user(f"{verb} rule {short}", f"recalletta {verb} {short}")
    _change(as_json, lambda store, _: decide(store, teammates.find(store, rule.id)))


@app.command("list")
def list_all(project: ProjectName = None, as_json: AsJson = False) -> None:
    """List the rules and candidates."""
    config = settings.load()
    with Store() as store:
        chosen = selected(store, config, project)
        scopes = {rule.project for rule in chosen}
        viewed = options.known_project(store, config, project) if project is not None else None
        withheld = {scope: rules.withheld(store, scope or viewed) for scope in scopes}
        shown = viewer.described_rules(store, chosen)
    for rule, each in zip(chosen, shown, strict=True):
        is_live = rule.status in rules.LIVING
        each["withheld_by"] = withheld[rule.project].get(rule.id) if is_live else None
    if as_json:
        output.as_json(shown)
    elif shown:
        output.table([row(each) for each in shown], ("bold", "", "dim"))
    else:
        output.note('There are no rules yet. Make one: recalletta correct "Use pnpm, not npm"')


@app.command("compile")
def compile_rules(
    project: ProjectName = None,
    query: Annotated[str, typer.Option(help="Add those that this prompt would bring.")] = "",
    include_candidates: Annotated[
        bool,
        typer.Option("--include-candidates", help="Add the candidates, which it is not given."),
    ] = False,
    agent: Annotated[
        str | None,
        typer.Option(
            help="Leave out what this agent reads from its own files.",
            autocompletion=options.agent_names,
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show exactly the rules that an agent would be given here."""
    from recalletta import agents
    from recalletta.context import rules as giving

    config, parts = settings.load(), []
    with Store() as store:
        scope, where = options.known_project(store, config, project), _place(store, config, project)
        reader = giving.Reader(scope, where, agents.named(agent) if agent else None, query)
        allowed = policy.current(store, config)
        if config.hook_inject_context and allowed.allows(where.folder if where else ""):
            parts.append(giving.at_start(store, config, reader))
            if query and config.hook_inject_prompt:
                parts.append(
                    giving.with_prompt(store, reader, {r.id for r in parts[0].rules}, None)
                )
            if not (as_json or any(part.lines for part in parts)):
                output.note("An agent is given no rules here. `recalletta list` shows all of them.")
        else:
            output.note("Agents are given nothing here: memory is paused, excluded or turned off.")
        if include_candidates:
            given = {rule.id for part in parts for rule in part.rules}
            rest = [rule for rule in giving.candidates(store, scope) if rule.id not in given]
            parts.append(giving.listed("Candidates, not in force:", rest, sys.maxsize))
        shown = viewer.described_rules(store, (rule for part in parts for rule in part.rules))
    output.result(as_json, shown, *(line for part in parts for line in part.lines))
