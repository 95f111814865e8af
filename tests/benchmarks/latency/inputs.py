"""Draws the inputs of each round from the stored history."""

import random
import re
from pathlib import Path
from typing import NamedTuple

from recalletta.store import messages, sessions
from recalletta.store.database import Store

_WORD = re.compile(r"(?<= )[a-z]{6,}\b")


class Inputs(NamedTuple):
    """What one round asks about. The names are the placeholders of the other modules' tables."""

    number: int
    session: str
    message: str
    cwd: str
    file: str  # that exists there
    word: str
    sentence: str  # one of the session's prompts


def draw_inputs(chance: random.Random, count: int) -> tuple[list[Inputs], int]:
    """Return inputs from this many sessions whose folder exists, and how many sessions there are."""
    drawn: list[Inputs] = []
    with Store() as store:
        every = sessions.list_newest(store, sessions.Scope(), -1)
        for session in chance.sample(every, len(every)):
            said = messages.iter_conversation(store, session.id)
            prompts = [m for m in said if m.type == "prompt" and 40 < len(m.text) < 400]
            prompts = [m for m in prompts if m.text[0].isalpha() and _WORD.search(m.text)]
            folder = Path(session.cwd)
            files = [f for f in sessions.touched_files(store, session.id) if (folder / f).is_file()]
            files = files or [path.name for path in folder.glob("*.md")]
            if prompts and folder.is_dir():
                prompt = chance.choice(prompts)
                word = chance.choice(_WORD.findall(prompt.text))
                file = chance.choice(files) if files else ""
                about = session.id, prompt.id, session.cwd, file, word, prompt.text
                drawn.append(Inputs(len(drawn), *about))
            if len(drawn) == count:
                break
    return drawn, len(every)
