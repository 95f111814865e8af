"""Each page's commands are typed in order on a terminal, and print what the page shows.

A block is `sh`, or `console` if it shows output. `scenes.py` has what a page takes for granted, and
`reader.py` fills in its placeholders.
"""

import re

import pytest

from tests.docs import scenes
from tests.docs.pages import NOT_SHELL, PAGES
from tests.docs.reader import Reader

pytestmark = pytest.mark.slow

RUN = r"(recalletta|recalletta-service|echo|printf|export|#)\s"
NOT_RUN = {
    r"scripts/|\.ci/run": "it downloads packages and runs this suite",
    r"(pipx|pip|uv tool) (un)?install ": "it downloads or removes packages",
    r"recalletta embeddings ": "it downloads a model, or needs that model",
    r"(\.venv/bin/)?python (-m tests\.|tests/)": "a long run; test_names.py finds its file",
    r"(claude|codex|gemini) mcp add ": "it needs the real agent",
    r"create(user|db) ": "it needs an administrator's PostgreSQL; the test makes its own database",
    r"docker |cd service/deploy|\(umask 077; echo \"POSTGRES": "it needs Docker",
    r"useradd |systemctl |sudo |python3 -m venv /opt/|cp service/deploy/": "it needs root and systemd",
}
VARYING = {
    r"https://memory\.example\.com|http://127\.0\.0\.1:\d+": "URL",
    r"••••\S{4}": "KEY",
    r"\b[0-9a-f]{7,8}\b": "ID",
    r"\d{4}-\d\d-\d\d": "DATE",
    r"just now|\d+ \w+ ago": "AGO",
    r"\b\d[\d,]*\b": "N",
    r" +": " ",
}


def is_run(command):
    return not any(re.match(pattern, command.text) for pattern in NOT_RUN)


def commands(page):
    return [command for block in page.blocks() for command in block]


def steady(output):
    for pattern, word in VARYING.items():
        output = re.sub(pattern, word, output)
    return [line.rstrip() for line in output.splitlines() if line.strip()]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(map(is_run, commands(page)))], ids=lambda page: page.name
)
def test_a_page_can_be_followed(page, home):
    unknown = [c.text for c in filter(is_run, commands(page)) if not re.match(RUN, c.text)]
    assert unknown == [], "add it to RUN, or to NOT_RUN with the reason"
    with Reader(home) as reader:
        scenes.SCENES.get(page.name, scenes.everyday)(reader)
        for block in page.blocks():
            for command, printed in reader.follow(filter(is_run, block)):
                print(f"$ {command.text}\n{printed}")
                if command.shown is not None:
                    assert steady(printed) == steady(command.shown)


def test_every_block_says_whether_it_is_shell():
    known = {"sh", "console", *NOT_SHELL}
    assert [(p.name, f.content) for p in PAGES for f in p.fences() if f.info not in known] == []


def test_no_reason_for_not_running_is_out_of_date():
    texts = [command.text for page in PAGES for command in commands(page)]
    assert [key for key in NOT_RUN if not any(re.match(key, text) for text in texts)] == []
