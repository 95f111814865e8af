"""What `init` suggests once it is done. Only an answer at the terminal accepts an offer."""

from collections.abc import Iterator

from recalletta import config, files, git
from recalletta.actions import daemon_control
from recalletta.agents.settings import Obstacle
from recalletta.cli import options, output, rule_files
from recalletta.errors import RecallettaError
from recalletta.maintenance import provider_settings
from recalletta.store import projects
from recalletta.store.database import Store
from recalletta.store.privacy import policy


def make(asks: bool) -> list[Obstacle]:
    """Returns what is left for the user to do."""
    left: list[Obstacle] = []
    for offer in (_scan, _provider):
        try:
            left += offer(asks)
        except RecallettaError as error:  # the set-up itself has worked
            left.append(Obstacle(str(error), error.fix or "run `recalletta init` again"))
    return left


def _scan(asks: bool) -> Iterator[Obstacle]:
    settings, folder = config.load(), files.canonical(options.cwd())
    if not git.locate(folder):
        return
    with Store() as store:
        project = projects.at(store, projects.place(settings, folder))
        query = "SELECT 1 FROM rules WHERE source = 'scan' AND project = ?"
        is_scanned = project and store.value(query, project.id)
        if is_scanned or not policy.current(store, settings).allows(folder):
            return
    if not asks:
        problem = "This repository's tooling and instruction files may hold rules for every agent."
        yield Obstacle(problem, "to see them, run `recalletta scan`")
    elif _agrees("Look for rules in this repository's tooling and instruction files?"):
        rule_files.scan()


def _provider(asks: bool) -> Iterator[Obstacle]:
    settings = config.load()
    for provider, variable in provider_settings.offers(settings).items():
        terms = (
            f"{variable} is set, and is not used. With it, a model could learn rules and summarise "
            f"sessions. That sends redacted text to {provider}, for at most "
            f"{settings.maintenance_daily_tokens:,} tokens a day."
        )
        if not asks:
            yield Obstacle(
                terms, f"to allow it, run `recalletta maintenance credentials set {provider}`"
            )
            continue
        output.note(terms)
        if _agrees("Store this key, and use it?"):
            with Store() as store:
                provider_settings.choose(store, provider)
            daemon_control.wake()
            return


def _agrees(question: str) -> bool:
    try:
        return output.agrees(question)
    except RecallettaError:  # Ctrl-D
        return False
