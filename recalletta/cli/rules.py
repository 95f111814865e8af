"""The commands for rules: `correct`, `review`, `confirm`, `reject`, `list` and `compile`."""

from dataclasses import replace
from typing import Annotated

import typer

from recalletta import config as settings
from recalletta import files
from recalletta.actions.rules import (
    RuleChange,
    Verdict,
    add_candidate,
    add_rule,
    count_sessions,
    decide_rule,
    describe_rules,
    find_overrides,
    list_candidates,
    list_rules,
)
from recalletta.cli import invoker, options, output, rule_review, viewer
from recalletta.cli.options import AsJson, ProjectName
from recalletta.config import Config
from recalletta.errors import RecallettaError, UsageError
from recalletta.model import SHORT_ID_LENGTH, Json
from recalletta.rules import lifecycle, teammates
from recalletta.store import kb, projects, rules
from recalletta.store.database import Store
from recalletta.store.rules import RuleRow
from recalletta.store.sessions import Scope
from recalletta.text import plural

app = typer.Typer()

Text = Annotated[list[str], typer.Argument(metavar="TEXT", help="The rule, in plain words.")]
Everywhere = Annotated[bool, typer.Option("--global", help="For all projects, not only this one.")]
RuleId = Annotated[str, typer.Argument(metavar="ID", help="A rule's id, or the start of it.")]

_STATUS_ORDER = ("active", "candidate", "superseded", "rejected")
_NO_EVIDENCE = {rules.UNATTENDED: "from an unattended run", rules.TASK: "perhaps for one task"}


def _list_remarks(rule: Json) -> list[str]:
    """Return what the user should know of a rule's JSON besides its text, such as "risky"."""
    is_candidate = rule["status"] == "candidate"
    remarks = []
    if is_candidate and rule["risky"]:
        remarks.append("risky")
    if rule["author"]:
        remarks.append(f"from {rule['author']}")
    elif is_candidate and rule["source"] not in rules.COMMAND_SOURCES and not rule["evidence"]:
        remarks.append(_NO_EVIDENCE.get(rule["source"], "not found in your words"))
    if winner := rule.get("withheld_by"):
        remarks.append(f"withheld by {winner[:SHORT_ID_LENGTH]}")
    return remarks


def format_row(rule: Json) -> tuple[str, str, str, str]:
    """Return the table row for a rule's JSON: id, status, project, and text with remarks."""
    text = rule["text"]
    if remarks := _list_remarks(rule):
        text += f"  [{', '.join(remarks)}]"
    return rule["id"][:SHORT_ID_LENGTH], rule["status"], rule["project"] or "all projects", text


def print_table(described: list[Json]) -> None:
    """Print rules as a table."""
    output.print_table([format_row(rule) for rule in described], ("bold", "", "dim"))


def select_rules(store: Store, config: Config, project: str | None) -> list[RuleRow]:
    """Return the named project's rules and the global ones, or with None those of all visible
    projects.

    Rules of every status are included, the active ones first.
    """
    if project is None:
        scope = Scope(hidden_projects=options.build_scope(store, config, None).hidden_projects)
    else:
        scope = Scope(options.find_project_id(store, config, project) or kb.NO_PROJECT)
    visible = viewer.get_visible_scope(store, config)
    scope = replace(
        scope,
        hidden_projects=(*scope.hidden_projects, *visible.hidden_projects),
        hidden_sessions=visible.hidden_sessions,
    )
    return sorted(list_rules(store, scope), key=lambda rule: _STATUS_ORDER.index(rule.status))


def _resolve_folder(
    store: Store, config: Config, project: str | None
) -> projects.WorkingFolder | None:
    """Return the folder that `-r` names, the named project's main folder, or with None this folder.

    Return None for a project that has no folder on this machine.
    """
    if project is None or files.is_folder(project):
        return projects.inspect_folder(config, project or options.get_cwd())
    folder = projects.main_folder(store, options.find_visible_project(store, config, project).id)
    return projects.inspect_folder(config, folder) if folder else None


def _find_or_create_project(
    store: Store, config: Config, project: str | None, everywhere: bool
) -> str | None:
    """Return the id of the project for a new rule: the one that `-r` names, or else this folder's.

    A project that does not exist yet is created. Return None for `everywhere` (`--global`), and
    raise UsageError if `project` is given too.
    """
    if everywhere and project is not None:
        raise UsageError("Give -r or --global, not both. Nothing was saved.")
    if everywhere:
        return None
    if (
        project
        and not files.is_folder(project)
        and (expected := projects.create_expected(store, project))
    ):
        output.print_stderr(
            f"{expected.name} has no session yet. Its first one will get this rule."
        )
        return expected.id
    return options.find_or_register_project(store, config, project).id


def _print_change(store: Store, config: Config, change: RuleChange, as_json: bool) -> None:
    """Print a changed rule, the rules that it superseded, and its earlier wording."""
    visible = viewer.get_visible_scope(store, config)
    described = describe_rules(store, [change.rule, *change.superseded], visible)
    if as_json:
        output.print_json(described[0] | {"supersedes": [rule.id for rule in change.superseded]})
    else:
        print_table(described)
    if change.previous_text is not None:
        output.print_stderr(f"It was worded: {change.previous_text}")


@app.command()
def correct(
    text: Text, project: ProjectName = None, everywhere: Everywhere = False, as_json: AsJson = False
) -> None:
    """Make a rule that every agent is given from now on, in this project.

    It may supersede or reword an active rule. When an agent runs this, it only makes a candidate,
    which you confirm.
    """
    if not invoker.verify_user(f"Make this a rule: {lifecycle.flatten(' '.join(text))}?"):
        _propose_rule(text, project, everywhere, as_json, "agent")
        return
    config = settings.load()
    with Store() as store:
        with store.transaction():
            words = lifecycle.clean_text(store, config, " ".join(text))
            project_id = _find_or_create_project(store, config, project, everywhere)
            change = add_rule(store, config, words, project_id)
        _print_change(store, config, change, as_json)


@app.command()
def review(
    text: Text, project: ProjectName = None, everywhere: Everywhere = False, as_json: AsJson = False
) -> None:
    """Make a candidate rule for this project from code-review feedback."""
    _propose_rule(
        text, project, everywhere, as_json, "agent" if invoker.detect_agent() else "review"
    )


def _propose_rule(
    text: list[str], project: str | None, everywhere: bool, as_json: bool, source: str
) -> None:
    """Store a candidate rule, print it and, unless it is already active, say how the user confirms
    it.

    It is for `project`, this folder's if that is None, or all projects with `everywhere`. `source`
    is "agent" or "review". An agent's rule for all projects stays in its project if that is
    private. Raise if an agent may not write there.
    """
    config = settings.load()
    with Store() as store:
        with store.transaction():  # so that a refusal leaves no new project behind
            words = lifecycle.clean_text(store, config, " ".join(text))
            project_id = _find_or_create_project(store, config, project, everywhere)
            if source == "agent" and everywhere:  # a private project's rule stays in that project
                here = projects.find_for_folder(
                    store, projects.inspect_folder(config, options.get_cwd())
                )
                project_id = here.id if here and projects.is_private(store, here.id) else None
            viewer.require_may_write(store, config, project_id)
            change = add_candidate(store, config, words, project_id, source)
        _print_change(store, config, change, as_json)
    if change.rule.status == "active":
        return
    command = f"recalletta confirm {change.rule.id[:SHORT_ID_LENGTH]}"
    if source == "agent":
        output.print_stderr(
            f"It is not in force until the user runs, in their own terminal: {command}"
        )
    else:
        output.print_stderr(f"To make it active: {command}")


@app.command()
def confirm(
    rule: Annotated[
        str | None,
        typer.Argument(metavar="[ID]", help="A rule's id, or the start of it; else review all."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make a candidate active, or bring back a rejected or superseded rule.

    It may supersede other rules. An agent may not do this. With no ID, it shows all candidates,
    best first, and asks which to keep and which to reject. With --json or without a terminal, it
    only lists them.
    """
    if rule is None:
        _review_candidates(as_json)
    else:
        _decide(rule, "confirm", as_json)


def _review_candidates(as_json: bool) -> None:
    """List the candidates that the caller may see and, on a terminal, apply the user's verdicts."""
    config = settings.load()
    with Store() as store:
        visible = viewer.require_readable_scope(store, config)
        described = describe_rules(store, list_candidates(store, visible), visible)
        for rule in described:
            rule["sessions"] = count_sessions(store, rule)
    if as_json:
        return output.print_json(described)
    if not described:
        return output.print_stderr("No candidate waits for you. `recalletta list` shows the rules.")
    can_ask = output.is_interactive()
    rule_review.print_candidates(described, [*map(_list_remarks, described)], is_numbered=can_ask)
    if not can_ask:
        return output.print_stderr(
            "Nothing was changed. To decide, the user runs `recalletta confirm` in a terminal, "
            "or `recalletta confirm ID` or `recalletta reject ID`."
        )
    if not (verdicts := rule_review.ask_verdicts(described)):
        return output.print_stderr("Nothing was changed.")
    invoker.require_user(f"decide on {plural(len(verdicts), 'candidate')}", "recalletta confirm")
    return _apply_verdicts(config, described, verdicts)


def _apply_verdicts(config: Config, described: list[Json], verdicts: dict[int, Verdict]) -> None:
    """Confirm or reject the candidates at these indexes, and print what became of them.

    One that was reworded or removed meanwhile is left, with a remark. The best is confirmed last,
    so it wins over its opposite and is injected first.
    """
    done: list[Verdict] = []
    with Store() as store:
        changed: list[RuleRow] = []
        for index in sorted(verdicts, reverse=True):
            rule = described[index]
            try:
                change = decide_rule(store, rule["id"], verdicts[index], rule["text"])
            except RecallettaError as error:
                output.print_stderr(f"{index + 1}: {error}")
                continue
            done.append(verdicts[index])
            if verdicts[index] == "confirm":
                changed = [change.rule, *change.superseded, *changed]
        current = filter(
            None, (rules.get(store, key) for key in dict.fromkeys(r.id for r in changed))
        )
        print_table(describe_rules(store, current, viewer.get_visible_scope(store, config)))
        waiting = len(list_candidates(store, Scope()))
    output.print_stderr(
        f"Kept {done.count('confirm')}, rejected {done.count('reject')}, and left {waiting} waiting."
    )


@app.command()
def reject(rule: RuleId, as_json: AsJson = False) -> None:
    """Withdraw a rule or a candidate. It is not learned again by itself.

    An agent may not do this.
    """
    _decide(rule, "reject", as_json)


def _decide(id_prefix: str, verdict: Verdict, as_json: bool) -> None:
    """Confirm or reject a rule, and print the result. Only the user may do so."""
    with Store() as store:
        rule = teammates.find(store, id_prefix)
    short_id = rule.id[:SHORT_ID_LENGTH]
    invoker.require_user(f"{verdict} rule {short_id}", f"recalletta {verdict} {short_id}")
    config = settings.load()
    with Store() as store:
        _print_change(store, config, decide_rule(store, rule.id, verdict, rule.text), as_json)


@app.command("list")
def list_all(project: ProjectName = None, as_json: AsJson = False) -> None:
    """List the rules and candidates of all projects, or of the one that -r names.

    Global rules are always included, and superseded and rejected ones come last. Other folders'
    isolated projects are left out unless named.
    """
    config = settings.load()
    with Store() as store:
        listed = select_rules(store, config, project)
        project_id = None if project is None else options.find_project_id(store, config, project)
        overrides = find_overrides(store, listed, project_id)
        described = describe_rules(store, listed, viewer.get_visible_scope(store, config))
    for rule in described:
        rule["withheld_by"] = overrides.get(rule["id"])
    if as_json:
        output.print_json(described)
    elif described:
        print_table(described)
    else:
        output.print_stderr(
            'There are no rules yet. Make one: recalletta correct "Use pnpm, not npm"'
        )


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
            autocompletion=options.list_agent_names,
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show exactly the rules that an agent would be given here."""
    from recalletta import agents
    from recalletta.actions.context_preview import preview_rules

    config = settings.load()
    with Store() as store:
        preview = preview_rules(
            store,
            config,
            options.find_project_id(store, config, project),
            _resolve_folder(store, config, project),
            agents.get_agent(agent) if agent else None,
            query,
            include_candidates=include_candidates,
        )
        described = describe_rules(store, preview.rules, viewer.get_visible_scope(store, config))
    if not preview.is_enabled:
        output.print_stderr(
            "Agents are given nothing here: memory is paused, excluded or turned off."
        )
    elif not (as_json or preview.injects_any):
        output.print_stderr("An agent is given no rules here. `recalletta list` shows all of them.")
    output.print_result(as_json, described, *preview.lines)
