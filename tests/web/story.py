"""A month of invented work, written as agents write it and read in as recalletta reads it."""

import random
import uuid
from datetime import UTC, datetime, timedelta

from recalletta import config, hook_log
from recalletta.hooks import fallback
from recalletta.kb import entries
from recalletta.rules import lifecycle
from recalletta.store import kb, pins
from tests.support.hooks import payload
from tests.support.machine import git
from tests.support.transcripts import Claude, Codex, Gemini

_WORK = {
    "storefront": [
        (
            "The cart total is off by a cent when a coupon applies",
            "Each line was rounded before the discount. The total is now rounded once.",
        ),
        (
            "Add keyboard navigation to the product gallery",
            "Arrow keys move between images, and focus stays inside the lightbox.",
        ),
        (
            "Why is the checkout test flaky on CI?",
            "It clicked Pay before the address form had validated. It now waits for the request.",
        ),
        (
            "Lazy-load the reviews on the product page",
            "Reviews load when they come into view, which takes 140 kB off the first paint.",
        ),
        (
            "Show a clear error when the payment is declined",
            "Decline codes now map to messages, and the card form keeps its values.",
        ),
    ],
    "payments-api": [
        (
            "Add retries with backoff to the refund worker",
            "Refunds retry five times with jitter, and then go to the dead-letter queue.",
        ),
        (
            "Verify the signature of each incoming webhook",
            "A webhook with a bad or stale signature now gets a 400 before it is parsed.",
        ),
        (
            "Write a migration that splits the ledger by month",
            "The ledger is partitioned by month. The migration copies in batches of 5,000.",
        ),
        (
            "The invoices endpoint is slow for large accounts",
            "It ran a query for each line. One join takes it from 2.1 s to 90 ms.",
        ),
    ],
    "infra": [
        (
            "Rotate the staging database credentials",
            "They are rotated, and the workers picked them up without a restart.",
        ),
        (
            "Alert when the webhook queue is over five minutes behind",
            "The alert is in place, and links to the runbook.",
        ),
        (
            "Cache the Docker layers in the release pipeline",
            "Dependencies have a layer of their own. A release takes 4 minutes, not 11.",
        ),
    ],
}
_HANDLER = """def handle(event: Event, db: Database) -> Receipt:
    # The provider retries for three days, so each event must count once.
    if not db.claim("webhook_events", event.id):
        return Receipt(status=200, duplicate=True)
    return capture(event.order, db)"""
_DIAGNOSIS = f"""The provider **retries a webhook** when we take over 10 seconds to answer, and
`handle` captures the payment on every delivery. I made it claim the event first:

```python
{_HANDLER}
```

| Deliveries | Charges before | Charges now |
|---|---|---|
| One | 1 | 1 |
| Two at once | 2 | 1 |

We decided to use a unique index instead of a lock, since it also holds across workers.""".replace(
    "and\n`", "and `"
)
_DEPLOY = """# Deploying to staging

Every merge to `main` builds an image. Staging takes it **only when asked**:

```bash
make deploy ENV=staging TAG="$(git rev-parse --short HEAD)"
```

## Before you do

1. Run the migrations first. They must work with the old code too.
2. Check that the webhook queue is empty.

> A rollback is the same command with the previous tag."""


def hook(transcript, kind, **more):
    """The real hook's work for an event, in this process."""
    request = transcript.agent.encode() + b"\0\0" + payload(transcript, kind, **more).encode()
    return fallback.answer(request, is_alone=True, is_late=False)


def subagent(parent, task, reply):
    name = uuid.uuid4().hex[:17]
    child = Claude(parent.home, parent.cwd, parent.at)
    child.id, child.path = parent.id, parent.path.with_suffix("") / f"subagents/agent-{name}.jsonl"
    child.path.parent.mkdir(parents=True, exist_ok=True)
    for role, content in (("user", task), ("assistant", [{"type": "text", "text": reply}])):
        child.add(child.record(role, content, isSidechain=True, agentId=name))
    return child


def ago(**span):
    return (datetime.now(UTC) - timedelta(**span)).isoformat()


def tell(machine, memory):
    """Returns the id of the session that is worth reading."""
    chance, folders = random.Random(7), {name: machine.repository(name) for name in _WORK}
    for back in range(29, -1, -1):
        is_weekend = (datetime.now(UTC) - timedelta(back)).weekday() > 4
        for _ in range(chance.randint(0, 2) if is_weekend else chance.randint(4, 11)):
            [name] = chance.choices([*_WORK], [4, 5, 2])
            [writer] = chance.choices([Claude, Codex, Gemini], [5, 3, 2])
            at = ago(days=back, minutes=chance.randint(40, 400))
            memory.take(writer(machine.home, folders[name], at).turn(*chance.choice(_WORK[name])))
    featured = _double_charge(machine, memory, folders["payments-api"])
    _teach(memory, session := memory.session(featured.id))
    for writer, name, turn in (
        (Codex, "storefront", 2),
        (Claude, "payments-api", 1),
        (Gemini, "infra", 1),
    ):
        prompt, reply = _WORK[name][turn]
        hook(live := writer(machine.home, folders[name]), "start")
        hook(live, "prompt", prompt=prompt)
        memory.take(live.turn(prompt, reply))
        if writer is Gemini:
            hook(live, "turn-end")
        for event in ["start", *["prompt", "turn-end"] * chance.randint(20, 60)]:
            hook_log.record(live.agent, event, chance.uniform(0.026, 0.045), 0, hook_log.OK)
    memory.hits("index")
    return session.id


def _double_charge(machine, memory, folder):
    work = Claude(machine.home, folder, ago(minutes=32))
    work.branch = "fix/double-charge"
    work.prompt(
        "Some customers are charged twice when the payment webhook is retried. Find out why and fix it."
    )
    work.reply(
        "I'll start with how a webhook is handled, and have a subagent look through the logs."
    )
    work.shell("rg -n 'def handle' app/", "app/webhooks.py:41:def handle(event, db):")
    work.at = ago(minutes=31)
    child = subagent(
        work, "Find duplicate deliveries in last week's logs", "14 events were delivered twice."
    )
    work.at = ago(minutes=30)
    work.shell(
        "pytest tests/test_webhooks.py -q",
        "FAILED test_a_retry_charges_once - assert 2 == 1\n1 failed, 18 passed",
        failed=True,
    )
    work.edit("app/webhooks.py", _HANDLER)
    work.shell("pytest tests/test_webhooks.py -q", "19 passed in 2.41s")
    work.reply(_DIAGNOSIS)
    work.at = ago(minutes=24)
    work.prompt("Good. Never call the payment provider inside a database transaction. Commit it.")
    (folder / "app").mkdir()
    (folder / "app/webhooks.py").write_text(_HANDLER)
    git(folder, "add", ".")
    work.shell(
        "git commit -am 'Handle each webhook event once'",
        git(folder, "commit", "-m", "Handle each webhook event once"),
    )
    work.reply("Committed. Still to do: refund the 14 orders that were charged twice.")
    memory.take(work)
    memory.take(child)
    return work


def _teach(memory, session):
    store, settings, project = memory.store, config.load(), session.project
    lifecycle.correct(store, settings, "Keep amounts of money in integer cents", project)
    lifecycle.correct(store, settings, "Run the tests before you say that a task is done", None)
    lifecycle.correct(store, settings, "Use pnpm, not npm", None)
    for text, source, quote in (
        ("Force-push to feature branches without asking", "agent", None),
        ("Give every migration a way back", "review", None),
        (
            said := "Never call the payment provider inside a database transaction",
            "prompt",
            f"{said}.",
        ),
    ):
        origin = {"source": source, "session": quote and session.id, "quote": quote}
        lifecycle.propose(store, settings, text, project=project, **origin)
    for shelf, path, text in (
        (
            None,
            "conventions/commits.md",
            "# Commit messages\n\nA short imperative subject. The body says why.",
        ),
        (
            project,
            "webhooks.md",
            "# How webhooks are retried\n\nThe provider retries for three days.",
        ),
        (project, "deploy/staging.md", "# Deploying to staging\n\nRun `make deploy`."),
        (project, "deploy/staging.md", _DEPLOY),
    ):
        entries.save_text(store, str, shelf, path, text, "user")
    pins.set_pin(store, kb.get_by_path(store, project, "webhooks.md").id, True)
