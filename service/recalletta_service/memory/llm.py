"""Facts and answers from a language model, if the operator configured one.

All its input is redacted.
"""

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

TIMEOUT_SECONDS = 30
MAX_CALL_SECONDS = client.MAX_ATTEMPTS * (TIMEOUT_SECONDS + client.MAX_WAIT_SECONDS)

_VARIABLE = "RECALLETTA_SERVICE_PROVIDER"
_EXTRACT_PROMPT = f"""\
List what is worth remembering from a user's words: facts about them, the people around them, their \
work and their preferences. Leave out questions, greetings, requests and quoted text. Write each \
fact as one short sentence that stands alone, in the user's language. Its kind is "static" if it \
lasts, or "dynamic" if it is about these days. "quote" is the words that show it, copied exactly. \
"replaces" holds the numbers of known facts that it makes untrue. \
If a known fact is said again, give it word for word.
{prompts.AS_DATA}
{{"facts": [{{"fact": "Lives in Oslo", "kind": "static", "quote": "I moved to Oslo", "replaces": [2]}}]}}"""
_ANSWER_PROMPT = f"""\
Answer the question briefly, in its language, from the numbered memories alone. Cite each one that \
you use, like [1]. If they do not hold the answer, say so and set "covered" to false.
{prompts.AS_DATA}
{{"answer": "In Oslo [1].", "covered": true, "refs": [1]}}"""

_log = logging.getLogger(__name__)
S = TypeVar("S", bound=Struct)


class _ModelFact(Struct):
    """One fact as the model reports it, with the quote that supports it."""

    fact: Annotated[str, Meta(pattern=r"\w", max_length=500)]
    quote: str
    kind: Kind = "static"
    replaces: list[int] = []


class _ModelFacts(Struct):
    """The model's reply to the extraction prompt."""

    facts: Annotated[list[_ModelFact], Meta(max_length=100)]


class ModelAnswer(Struct):
    """The model's reply to a question. `refs` are the numbers of the hits that it cites."""

    answer: Annotated[str, Meta(pattern=r"\w", max_length=4000)]
    covered: bool
    refs: list[int] = []


class LanguageModel:
    """The configured model. Each method logs why and returns None if it gets no usable reply."""

    def __init__(self, access: ProviderConfig) -> None:
        """Store the model's name, and create a client for its provider with a 30-second timeout."""
        self.name = access.model
        self._provider = client.ProviderClient(access, TIMEOUT_SECONDS)

    def extract_facts(self, words: str, known: list[Hit]) -> list[Fact] | None:
        """Return the facts that the model finds in the user's words and can quote, or None on failure.

        The model may say that a fact replaces some of the `known` memories.
        """

        def is_quoted(found: _ModelFact) -> bool:
            quote = _normalize_quote(found.quote)
            return len(quote) > 2 and quote in _normalize_quote(words)

        material = f"Known facts:\n{_format_hits(known)}\n\nThe user's words:\n{words}"
        answer = self._request_json(
            _EXTRACT_PROMPT,
            material,
            _ModelFacts,
            lambda a: not a.facts or any(map(is_quoted, a.facts)),
        )
        if answer is None:
            return None
        ids = {number: hit.id for number, hit in enumerate(known, 1)}
        return [
            Fact(one_line(f.fact, 500), f.kind, tuple(ids[n] for n in f.replaces if n in ids))
            for f in filter(is_quoted, answer.facts)
        ]

    def answer_question(self, question: str, hits: list[Hit]) -> ModelAnswer | None:
        """Return the model's answer from the hits, or None if it fails or its citations are wrong."""

        def is_cited(reply: ModelAnswer) -> bool:
            is_known = all(0 < ref <= len(hits) for ref in reply.refs)
            return is_known and (bool(reply.refs) or not reply.covered)

        material = f"Memories:\n{_format_hits(hits)}\n\nQuestion:\n{question}"
        return self._request_json(_ANSWER_PROMPT, material, ModelAnswer, is_cited)

    def _request_json(
        self, instructions: str, material: str, shape: type[S], is_valid: Callable[[S], bool]
    ) -> S | None:
        """Send the instructions and material to the model, and return its reply parsed as `shape`.

        If the request fails, or the reply cannot be parsed or fails `is_valid`, log a warning and
        return None.
        """
        try:
            reply = self._provider.ask(ModelPrompt(instructions, material))
            if reply.flaw:
                raise prompts.BadAnswer(reply.flaw)
            if not is_valid(answer := prompts.parse_answer(reply.text, shape)):
                raise prompts.BadAnswer("The answer does not rest on what the model was given.")
        except prompts.BadAnswer:  # its message may quote a value
            _log.warning("The model's answer cannot be used. Sentences are extracted instead.")
        except RecallettaError as error:
            _log.warning("%s Sentences are extracted instead.", error)
        else:
            return answer
        return None


@cache
def get_model() -> LanguageModel | None:
    """Return the model that the environment configures, or None. Raise if a setting is bad.

    Only the service's own variables are read, so an API key meant for something else is not spent.
    """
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
    if not provider_settings.is_valid_endpoint(endpoint):
        raise UsageError(f"{_VARIABLE}_ENDPOINT must be like https://host/path, with no key in it.")
    if not model:
        raise UsageError(f"{_VARIABLE}_MODEL must name the deployment.")
    if (key or name == "azure" or endpoint == usual) and not provider_settings.KEY.fullmatch(key):
        raise UsageError(f"{_VARIABLE}_KEY must hold the key: plain ASCII, with no spaces.")
    return LanguageModel(
        ProviderConfig(name, endpoint, model, version or provider_settings.AZURE_VERSION, key)
    )


def _format_hits(hits: list[Hit]) -> str:
    """Return the hits as numbered lines for a prompt, or the text "None" if there are none."""
    return "\n".join(f"[{n}] {one_line(hit.text, 1000)}" for n, hit in enumerate(hits, 1)) or "None"


def _normalize_quote(text: str) -> str:
    """Return the text in lower case with single spaces, for comparing a quote with its source."""
    return " ".join(text.casefold().split())
