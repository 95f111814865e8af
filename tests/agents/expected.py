"""What was said in each scenario of `samples/`. The same script was played to every agent.

The samples of Cursor, Antigravity and Empryo were written from their documented formats.
"""

PLAN = [
    ("user", "Plan the move from cron to a job queue."),
    ("assistant", "Start with the nightly export job."),
    ("user", "Now estimate that first step."),
    ("assistant", "About two days, tests included."),
]
INVOICES = ("assistant", "Invoices are built, taxed and then rendered.")
SURVEY = ("assistant", "The survey found twelve logging calls.")
DELEGATE = ("user", "Delegate a survey of the logging calls.")
COUNT = ("user", "Count the logging calls.")


def _compacted(second_prompt):
    prompts = [
        "Walk me through the invoice module.",
        second_prompt,
        "Summarise what is left to do.",
    ]
    return [said for prompt in prompts for said in (("user", prompt), INVOICES)]


# By scenario, or by (scenario, agent) where an agent went its own way.
CONVERSATIONS = {
    "plain": [
        ("user", "Why does the cart total round down?"),
        ("assistant", "The total is truncated in cart.py instead of rounded."),
    ],
    "tools": [
        ("user", "List the files and leave a note."),
        ("assistant", "I listed the files and wrote NOTES.txt."),
    ],
    "resumed": PLAN,
    "forked": [
        ("user", "Try the same plan without a broker."),
        ("assistant", "A table of pending jobs would do."),
    ],
    "legacy": [
        ("user", "Add a note about the tax rules."),
        ("assistant", "The note is in NOTES.txt."),
    ],
    "archived": [
        ("user", "Rename the coupon table."),
        ("assistant", "The coupon table is now discounts."),
    ],
    "text": [
        ("user", "Rename the coupon table."),
        ("assistant", "The coupon table is now discounts."),
    ],
    "compressed": [
        ("user", "Which port does the dev server use?"),
        ("assistant", "It listens on port 8080."),
    ],
    "hooked": [
        ("user", "Have we seen the flaky checkout test before?"),
        ("assistant", "Yes: an earlier session blamed a shared fixture."),
    ],
    "subagent": [DELEGATE, SURVEY],
    ("subagent", "claude"): [DELEGATE, SURVEY, SURVEY],  # it answers again when the task reports
    "subagent-child": [COUNT, SURVEY],
    ("subagent-child", "codex"): [SURVEY],  # the task is encrypted
    ("subagent-child", "gemini"): [COUNT, SURVEY, SURVEY],  # it answers again after a reminder
    "compacted": _compacted("And how are refunds handled?"),
    ("compacted", "gemini"): _compacted("Explain how refunds are handled."),
    ("compacted", "opencode"): _compacted("Explain how refunds are handled."),
}
TRAFFIC = {"cursor": ["call"], "empryo": []}  # what is kept of a tool's use, if not both halves
FOLDER = "/home/dev/src/shop"
WITHOUT_FOLDER = ("cursor", "antigravity")  # only their hooks tell it
WITH_TOOLS = ("tools", "legacy", "hooked")  # a shell command, then NOTES.txt is written
SIDE_ANSWER = "Scripted side answer"  # what the model says when asked for a title or a summary
NEVER_STORED = (
    "recalletta-context",
    "fixture change was merged",
    "look at the clock setup",
    "MCPRESULT",
    "conventional commit",
    "environment_context",
    "task-notification",
    "<command-name>",
)
