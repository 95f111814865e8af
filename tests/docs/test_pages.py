"""The pages hang together, and the generated one is up to date."""

import re
import subprocess
import sys

from recalletta import __version__
from tests.docs.pages import PAGES, PROJECT, README, Page


def test_the_reference_has_every_command_and_setting():
    made = subprocess.check_output([sys.executable, PROJECT / "scripts/make-reference"], text=True)
    assert Page(PROJECT / "docs/reference/commands.md").text == made, "run scripts/make-reference"


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for link in (link for link in page.links() if not re.match("https?:", link)):
            name, _, anchor = link.partition("#")
            target = page.path.parent / name if name else page.path
            if not target.exists() or (anchor and anchor not in Page(target).anchors()):
                broken.append(f"{page.name}: {link}")
    assert broken == []


def test_the_readme_lists_every_page():
    table = README.text.partition("\n## Pages\n")[2]
    paths = [page.path.relative_to(PROJECT).as_posix() for page in PAGES[1:]]
    assert [path for path in paths if f"({path})" not in table] == []


def test_the_changelog_begins_with_this_version():
    changelog = Page(PROJECT / "CHANGELOG.md").text
    assert re.search(r"^## (?!Unreleased)(.+)", changelog, re.MULTILINE)[1] == __version__
