"""Splitting long text into pages that are small enough that no agent cuts them."""

from collections.abc import Iterable, Iterator

PAGE_CHARACTERS = 8000


def paginate(texts: Iterable[str]) -> Iterator[str]:
    """Join texts into at least one page. A text is split only if it is longer than a page."""
    page = ""
    for text in texts:
        if len(text) <= PAGE_CHARACTERS < len(page) + len(text):
            yield page
            page = ""
        page += text
        while len(page.rstrip()) > PAGE_CHARACTERS:
            # Cut between words where possible, so that a name or a number stays whole.
            space = max(page.rfind(gap, PAGE_CHARACTERS // 2, PAGE_CHARACTERS) for gap in " \n")
            cut = space + 1 or PAGE_CHARACTERS
            yield page[:cut]
            page = page[cut:]
    yield page
