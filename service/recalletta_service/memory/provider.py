"""Facts and answers from a model, if the operator has configured one. All its input is redacted."""

import logging
import os
from collections.abc import Callable
from functools import cache
from typing import Annotated, TypeVar

from msgspec import Meta, Struct

from recalletta.config import Config
from recalletta.errors import RecallettaError, UsageError
from recalletta.llm import client
from recalletta.llm.request import ModelPrompt, ProviderConfig
from recalletta.maintenance import prompts, provider_settings
from recalletta.text import one_line
from recalletta_service.memory.model import Fact, Hit
from recalletta_service.storage.memories import Kind

SECONDS = 30
LONGEST_CALL = client.TRIES * (SECONDS + client.LONGEST_WAIT_SECONDS)

_VARIABLE = "RECALLETTA_SERVICE_PROVIDER"
_EXTRACT = f"""\
List what is worth remembering from a user's words: facts about them, the people around them, their \
work and their preferences. Leave out questions, greetings, requests and quoted text. Write each \
fact as one short sentence that stands alone, in the user's language. Its kind is "static" if it \
lasts, or "dynamic" if it is about these days. "quote" is the words that show it, copied exactly. \
"replaces" holds the numbers of known facts that it makes untrue. \
If a known fact is said again, give it word for word.
{prompts.AS_DATA}
{{"facts": [{{"fact": "Lives in Oslo", "kind": "static", "quote": "I moved to Oslo", "replaces": [2]}}]}}"""
_ANSWER = f"""\
Answer the question briefly, in its language, from the numbered memories alone. Cite each one that \
you use, like [1]. If they do not hold the answer, say so and set "covered" to false.
{prompts.AS_DATA}
{{"answer": "In Oslo [1].", "covered": true, "refs": [1]}}"""

_log = logging.getLogger(__name__)
S = TypeVar("S", bound=Struct)


class _Found(Struct):
    fact: Annotated[str, Meta(pattern=r"\w", max_length=500)]
    quote: str
    kind: Kind = "static"
    replaces: list[int] = []


class _Extracted(Struct):
    facts: Annotated[list[_Found], Meta(max_length=100)]


class Answered(Struct):
    answer: Annotated[str, Meta(pattern=r"\w", max_length=4000)]
    covered: bool
    refs: list[int] = []


class Model:
    """Each method returns None if the model fails or talks nonsense, and the log says which."""

    def __init__(self, reach: ProviderConfig) -> None:
        self.name = reach.model
        self._provider = client.Provider(reach, SECONDS)

    def facts(self, words: str, known: list[Hit]) -> list[Fact] | None:
        def is_quoted(found: _Found) -> bool:
            quote = _plain(found.quote)
            return len(quote) > 2 and quote in _plain(words)

        material = f"Known facts:\n{_numbered(known)}\n\nThe user's words:\n{words}"
        answer = self._ask(
            _EXTRACT, material, _Extracted, lambda a: not a.facts or any(map(is_quoted, a.facts))
        )
        if answer is None:
            return None
        ids = {number: hit.id for number, hit in enumerate(known, 1)}
        return [
            Fact(one_line(f.fact, 500), f.kind, tuple(ids[n] for n in f.replaces if n in ids))
            for f in filter(is_quoted, answer.facts)
        ]

    def answer(self, question: str, hits: list[Hit]) -> Answered | None:
        def is_cited(said: Answered) -> bool:
            is_known = all(0 < ref <= len(hits) for ref in said.refs)
            return is_known and (bool(said.refs) or not said.covered)

        material = f"Memories:\n{_numbered(hits)}\n\nQuestion:\n{question}"
        return self._ask(_ANSWER, material, Answered, is_cited)

    def _ask(
        self, instructions: str, material: str, shape: type[S], is_sound: Callable[[S], bool]
    ) -> S | None:
        try:
            reply = self._provider.ask(ModelPrompt(instructions, material))
            if reply.flaw:
                raise prompts.BadAnswer(reply.flaw)
            if not is_sound(answer := prompts.parse(reply.text, shape)):
                raise prompts.BadAnswer("The answer does not rest on what the model was given.")
        except prompts.BadAnswer:  # its message may quote a value
            _log.warning("The model's answer cannot be used. Sentences are extracted instead.")
        except RecallettaError as error:
            _log.warning("%s Sentences are extracted instead.", error)
        else:
            return answer
        return None


@cache
def configured() -> Model | None:
    """Reads only the service's own variables: a key that is set for something else is not spent."""
    name, key, endpoint, model, version = (
        os.environ.get(_VARIABLE + suffix, "").strip()
        for suffix in ("", "_KEY", "_ENDPOINT", "_MODEL", "_API_VERSION")
    )
    if name in ("", "none"):
        return None
    if name not in provider_settings.KEY_VARIABLES:
        raise UsageError(f"{_VARIABLE} must be none, {', '.join(provider_settings.KEY_VARIABLES)}.")
    usual = getattr(Config(), f"maintenance_{name}_endpoint")
    endpoint = endpoint.rstrip("/") or usual
    model = model or getattr(Config(), f"maintenance_{name}_model", "")
    if not provider_settings.is_address(endpoint):
        raise UsageError(f"{_VARIABLE}_ENDPOINT must be like https://host/path, with no key in it.")
    if not model:
        raise UsageError(f"{_VARIABLE}_MODEL must name the deployment.")
    if (key or name == "azure" or endpoint == usual) and not provider_settings.KEY.fullmatch(key):
        raise UsageError(f"{_VARIABLE}_KEY must hold the key: plain ASCII, with no spaces.")
    return Model(
        ProviderConfig(name, endpoint, model, version or provider_settings.AZURE_VERSION, key)
    )


def _numbered(hits: list[Hit]) -> str:
    return "\n".join(f"[{n}] {one_line(hit.text, 1000)}" for n, hit in enumerate(hits, 1)) or "None"


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())
