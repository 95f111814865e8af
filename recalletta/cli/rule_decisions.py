"""`recalletta confirm` and `reject`, with which the user decides on rules."""

from typing import Annotated

import typer

from recalletta import config as settings
from recalletta.actions.rules import (
    Verdict,
    count_sessions,
    decide_rule,
    describe_rules,
    list_candidates,
)
from recalletta.cli import invoker, output, rule_review, viewer
from recalletta.cli.options import AsJson
from recalletta.cli.rule_table import list_remarks, print_change, print_table
from recalletta.config import Config
from recalletta.errors import RecallettaError
from recalletta.model import SHORT_ID_LENGTH, Json
from recalletta.rules import teammates
from recalletta.store import rules
from recalletta.store.database import Store
from recalletta.store.rules import RuleRow
from recalletta.store.sessions import Scope
from recalletta.text import plural

app = typer.Typer()

RuleId = Annotated[str, typer.Argument(metavar="ID", help="A rule's id, or the start of it.")]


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
    rule_review.print_candidates(described, [*map(list_remarks, described)], is_numbered=can_ask)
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
        print_change(store, config, decide_rule(store, rule.id, verdict, rule.text), as_json)
