"""Reads from stored sessions the instructions that a person typed, and what came of each."""

import os
from collections import defaultdict

from recalletta import agents
from recalletta.model import Message
from recalletta.rules import answers, instructions, unattended
from recalletta.rules.nlp import strip_pasted
from recalletta.rules.nlp.patterns import any_of, contains
from recalletta.rules.preferences import Mention, Pair, Reaction
from recalletta.store import rules, typed_prompts
from recalletta.store.database import Store
from recalletta.store.typed_prompts import TypedPrompt

_MAX_PROMPT_LENGTH = 500  # characters; a longer prompt sets out one task, or is pasted
_MIN_TEMPLATE_LENGTH = 120  # characters that two prompts share word for word
_MIN_SHARED_SENTENCE_LENGTH = 20
_READ_OF_MESSAGE = 2000  # characters
_FIRST_CALLS = 3
_OPENING_LENGTH = 60  # characters
_DENIAL = r"^(?:no|nope|wrong)[,.!]"
# How an agent's reply begins when it was corrected.
_CONCESSION = any_of(r"""
    \b(?:you(?:'re| are) (?:\w+ )?right|sorry|apolog|my mistake|understood|got it|good (?:catch|call))""")


class ProjectHistory:
    """The instructions in some sessions of one project."""

    def __init__(self, store: Store, project: str) -> None:
        """Start with no session."""
        self._store = store
        self._project = project
        self.mentions: list[Mention] = []
        self._conversations: list[str] = []  # of each sentence
        self._sentences_by_term: dict[str, set[int]] = defaultdict(set)
        self._copies: set[tuple[int, str]] = set()
        self._seen: set[str] = set()

    def add_session(self, session: str, prompts: list[TypedPrompt]) -> None:
        """Read these prompts of a session, if a person is known to have typed them."""
        if prompts and unattended.is_attended(self._store, session):
            conversation = rules.get_conversation_id(self._store, session)
            for prompt in prompts:
                self._add_prompt(prompt, conversation)

    def count_conversations(self, pair: Pair) -> int:
        """Return in how many conversations the user typed a sentence with both terms."""
        shared = self._sentences_by_term[pair[0]] & self._sentences_by_term[pair[1]]
        return len({self._conversations[number] for number in shared})

    def observe(self, mention: Mention) -> Reaction:
        """Return what the transcript shows around an instruction."""
        response = typed_prompts.list_response(self._store, mention.prompt)
        replies = [message.text for message in response if message.type == "reply"]
        calls = [message for message in response if message.type == "call"]
        written = " ".join(message.text[:_READ_OF_MESSAGE] for message in response).lower()
        subjects = mention.instruction.subjects
        taken_up = sum(term.removesuffix("i") in written for term in subjects)  # "copi" is "copy"
        edited = {os.path.basename(path) for call in calls if call.edits for path in call.files}
        return Reaction(
            has_stopped_tool=typed_prompts.follows_stopped_call(self._store, mention.prompt),
            is_correction=contains(_CONCESSION, "".join(replies[:1])[:_OPENING_LENGTH])
            or contains(_DENIAL, mention.prompt.text)
            or self._has_redone(mention, calls),
            was_followed=bool(calls) and taken_up > 0 and 2 * taken_up >= len(subjects),
            was_recorded=any(
                not edited.isdisjoint(names)
                for agent in agents.AGENTS.values()
                for names in agent.instructions.groups
            ),
        )

    def _has_redone(self, mention: Mention, calls: list[Message]) -> bool:
        """Return whether the agent ran one of its last commands again, changed as it was told to."""
        earlier = [
            _list_words(c) for c in typed_prompts.list_commands_before(self._store, mention.prompt)
        ]
        told = mention.instruction.subjects
        return any(
            not told.isdisjoint(after - before) and 2 * len(before & after) >= len(before) > 0
            for after in map(_list_words, calls[:_FIRST_CALLS])
            for before in earlier
        )

    def _add_prompt(self, prompt: TypedPrompt, conversation: str) -> None:
        """Record the instructions and terms in the user's own words.

        A copy of an earlier prompt is left out, and so are the sentences of a template.
        """
        is_readable = " " in prompt.text and len(prompt.text) <= _MAX_PROMPT_LENGTH
        if not is_readable or (prompt.at, prompt.text) in self._copies:
            return
        self._copies.add((prompt.at, prompt.text))
        sentences = instructions.split_sentences(prompt.text)
        # Looking for pasted text is slow, and a lone question only shows what is talked about.
        is_question = len(sentences) == 1 and instructions.is_bare_question(sentences[0])
        if not is_question:
            typed = answers.remove_picked_options(
                self._store, prompt.session, prompt.id, prompt.text
            )
            if (own_words := strip_pasted.extract_own_words(typed)) != prompt.text:
                sentences = instructions.split_sentences(own_words)
        known = [sentence for sentence in sentences if sentence in self._seen]
        self._seen.update(s for s in sentences if len(s) >= _MIN_SHARED_SENTENCE_LENGTH)
        if sum(map(len, known)) >= _MIN_TEMPLATE_LENGTH:
            sentences = [sentence for sentence in sentences if sentence not in known]
        for sentence in sentences:
            for term in instructions.to_terms(sentence):
                self._sentences_by_term[term].add(len(self._conversations))
            self._conversations.append(conversation)
        for place, instruction in enumerate(instructions.find_instructions(sentences)):
            self.mentions.append(Mention(instruction, prompt, place, conversation, self._project))


def _list_words(call: Message) -> set[str]:
    """Return the terms of a call's first line, without the name of its tool."""
    line = call.text[:_READ_OF_MESSAGE].partition("\n")[0]
    return set(instructions.to_terms(line.removeprefix(call.tool or "")))
