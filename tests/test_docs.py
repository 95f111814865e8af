"""The manual describes the product as it is."""

import re
import subprocess
import sys
from pathlib import Path

from recalletta import __version__

PROJECT = Path(__file__).parents[1]
PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]


def read(path):
    return path.read_text(encoding="utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", read(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_reference_has_every_command_and_setting():
    made = subprocess.check_output([sys.executable, PROJECT / "scripts/make-reference"], text=True)
    assert read(PROJECT / "docs/reference.md") == made, "run scripts/make-reference"


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read(page)):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in read(PAGES[0])] == []


def test_the_changelog_begins_with_this_version():
    assert re.search(r"^## (.+)", read(PROJECT / "CHANGELOG.md"), re.MULTILINE)[1] == __version__
