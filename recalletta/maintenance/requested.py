"""A run of the dispatcher that somebody has asked for, whatever its schedule says."""

from recalletta.config import Config
from recalletta.maintenance import dispatcher, task_planner
from recalletta.rules import from_prompts
from recalletta.store import tasks
from recalletta.store.database import Store


def run(store: Store, config: Config, most: int, *, sends: bool) -> tuple[dispatcher.Report, int]:
    """What the provider did, and how many tasks were done without a model."""
    from_prompts.screen_stored(store, config)
    task_planner.plan(store)
    chosen = dispatcher.sendable(store, config, tasks.waiting(store))[:most]
    report = dispatcher.run(store, config, chosen if sends else [])
    expects = sends and not report.stopped_by
    return report, from_prompts.extract_english(store, config, expects_provider=expects)
