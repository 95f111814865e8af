"""What `init` suggests once it is done. Only an answer at the terminal accepts a suggestion."""

from collections.abc import Iterator

from recalletta import config, files, git
from recalletta.actions import daemon_control
from recalletta.agents.settings import Obstacle
from recalletta.cli import options, output, rule_files
from recalletta.errors import RecallettaError
from recalletta.maintenance import provider_settings
from recalletta.store import projects, rules
from recalletta.store.database import Store
from recalletta.store.privacy import policy


def suggest_next_steps(interactive: bool) -> list[Obstacle]:
    """Suggest scanning this repository for rules and using a model provider's key.

    If `interactive`, ask and act on the answers. Otherwise return the suggestions as steps left to do. A
    suggestion that fails is returned too.
    """
    todo: list[Obstacle] = []
    for suggest in (_suggest_scan, _suggest_provider):
        try:
            todo += suggest(interactive)
        except RecallettaError as error:  # the set-up itself has worked
            todo.append(Obstacle(str(error), error.fix or "run `recalletta init` again"))
    return todo


def _suggest_scan(interactive: bool) -> Iterator[Obstacle]:
    """Ask whether to scan this repository for rules, and run `scan` on a yes.

    Unless `interactive`, yield that as a step to do instead. Do nothing outside a repository, if it
    was scanned before, or where memory is off.
    """
    settings = config.load()
    folder = files.canonical(options.get_cwd())
    if not git.find_checkout(folder):
        return
    with Store() as store:
        project = projects.find_for_folder(store, projects.inspect_folder(settings, folder))
        is_scanned = project and rules.has_scanned(store, project.id)
        if is_scanned or not policy.load(store, settings).allows(folder):
            return
    if not interactive:
        problem = "This repository's tooling and instruction files may hold rules for every agent."
        yield Obstacle(problem, "to see them, run `recalletta scan`")
    elif _ask_yes_or_no("Look for rules in this repository's tooling and instruction files?"):
        rule_files.scan()


def _suggest_provider(interactive: bool) -> Iterator[Obstacle]:
    """Offer to use each model provider whose key is in the environment, until the user accepts one.

    A yes stores the key, selects that provider and wakes the daemon. Unless `interactive`, yield a
    step to do for each provider instead.
    """
    settings = config.load()
    for provider, variable in provider_settings.find_in_environment(settings).items():
        terms = (
            f"{variable} is set, and is not used. With it, a model could learn rules and summarise "
            f"sessions. That sends redacted text to {provider}, for at most "
            f"{settings.maintenance_daily_tokens:,} tokens a day."
        )
        if not interactive:
            yield Obstacle(
                terms, f"to allow it, run `recalletta maintenance credentials set {provider}`"
            )
            continue
        output.print_stderr(terms)
        if _ask_yes_or_no("Store this key, and use it?"):
            with Store() as store:
                provider_settings.choose(store, provider)
            daemon_control.wake()
            return


def _ask_yes_or_no(question: str) -> bool:
    """Ask a question and return whether the answer is yes. The end of input counts as no."""
    try:
        return output.ask_yes_or_no(question)
    except RecallettaError:  # Ctrl-D
        return False
