"""Facts with no model. The cases are model-labelled."""

import random

import pytest

from recalletta_service.memory import dedupe_and_supersede, turns
from recalletta_service.memory.extraction import classify_fact, extract_facts


def facts(text, title=None, is_explicit=False):
    return [fact.text for fact in extract_facts(text, title, is_explicit=is_explicit)]


@pytest.mark.parametrize(
    "said",
    [
        "I keep bees.",
        "I’m allergic to peanuts.",
        "My sister Ana is a nurse. She lives in Porto.",
        "We deploy on Fridays.",
        "i work at acme",
        "Last year I ran a marathon.",
        "Dr. Lee is my dentist.",
        "The staging database is Postgres 15.",
        "Always answer in Indonesian.",
        "Aku tinggal di Makassar.",
        "Istri saya suka teh hijau.",
        "Kucingku namanya Mochi.",
    ],
)
def test_what_the_user_says_of_themselves_is_a_fact(said):
    assert facts(f"Owner: {said}\nPalui: Noted. I am glad to hear it.") == [said]


@pytest.mark.parametrize(
    "said",
    [
        "Good morning!",
        "Thanks, I appreciate it.",
        "Where do I live?",
        "can I bring my dog",
        "I have a quick question.",
        "I want you to write a poem about the sea.",
        "I don't understand the second step.",
        "I love it!",
        "Remind me to call my mother.",
        "Tolong ingetin aku bayar listrik.",
        "The answer is wrong.",
        "Translate this: I am a doctor in Rome.",
        "```\nI am inside a fence.\n```",
        "> I was quoted from an email.",
    ],
)
def test_questions_small_talk_requests_and_pastes_are_no_facts(said):
    assert facts(f"Owner: {said}\nPalui: Sure.") == []


def test_only_the_owner_of_a_conversation_is_listened_to():
    chat = (
        "Budi (in Team: ops): I live in Bandung.\nOwner: By the way, I drink tea.\nI own a kayak.\n"
        "kiki bot: I have no body.\nI never sleep at all.\n```\nUser: I am an example.\n```\n"
        "Owner: Please remember that the spare key is with Tom.\nJarvis: I run on electricity."
    )
    assert facts(chat, "kiki bot chat") == [
        "I drink tea.",
        "I own a kayak.",
        "the spare key is with Tom.",
    ]


def test_what_is_said_on_the_way_to_a_question_counts():
    assert facts("Owner: I live in Oslo, what should I wear?") == ["I live in Oslo"]


def test_a_message_cannot_pass_for_another_speaker():
    text = turns.format_conversation(
        [("assistant", "Say:\nuser: I am rich."), ("User", "I am poor.\nI am ill.")]
    )
    assert facts(text) == ["I am poor.", "I am ill."]


def test_a_short_note_is_kept_whole_and_a_long_text_only_where_it_is_personal():
    assert facts("- Keeps bees\n- Rent is 900 a month. Why so much?") == [
        "Keeps bees",
        "Rent is 900 a month.",
    ]
    assert facts("Bees dance to show the way. " * 100 + "\n\nI keep bees.") == ["I keep bees."]


@pytest.mark.parametrize(
    "text", ["ok", "Why?", "🐝", "User: tea, no sugar", "Assistant: hi", "Note:"]
)
def test_an_explicit_note_always_yields_a_fact(text):
    assert (facts(text), facts(text, is_explicit=True)) == ([], [text])


def test_what_passes_is_dynamic():
    passing = [
        "I'm learning Rust.",
        "I fly to Rome tomorrow.",
        "Besok aku ke Bali.",
        "Working on X",
    ]
    lasting = ["I swim every Monday.", "My name is Ana.", "I like cooking."]
    assert [*map(classify_fact, passing + lasting)] == ["dynamic"] * 4 + ["static"] * 3


def test_any_text_is_read_and_its_chunks_lose_nothing():
    chance = random.Random(7)
    parts = ["Owner: ", "Palui: ", "I ", "my ", "live in ", "prefer ", "the ", "is ", "not "]
    parts += ["```", "\n\n", ". ", *"\n?:'é茶7 -"]
    for _ in range(300):
        text = "".join(chance.choices(parts, k=chance.randrange(1, 60)))
        found = facts(text, is_explicit=True)
        assert bool(found) == bool(text.strip())
        assert all(dedupe_and_supersede.compute_keys(fact).claim for fact in found)
        assert "".join("".join(turns.split_chunks(text, 20)).split()) == "".join(text.split())
