"""Entries and rules beside sessions."""

import pytest

from tests.support.commands import data, refused, run


def types(*arguments):
    return [hit["type"] for hit in data("search", *arguments)]


def paths(*arguments):
    return [hit["path"] for hit in data("kb", "search", *arguments)]


def test_an_entry_that_really_matches_outranks_sessions(tell, tool):
    tell("how do we rotate the signing keys?", "Rotating signing keys is hard. " * 5)
    made = data("kb", "add", "ops", "To rotate signing keys, run make rotate.")
    first, second = data("search", "how do we rotate the signing keys")
    assert first == made | {"type": "kb", "score": first["score"], "snippet": first["title"]}
    assert second["type"] == "session" and first["score"] > second["score"]
    answer = tool("search", query="rotate signing keys")
    assert answer.index(made["id"][:8]) < answer.index(second["id"][:8])
    assert "ops.md" in run("search", "signing").stdout


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("kafka consumer timeout", "# Kafka\nAsk Ana about it."),
        ("POL-358", "POL-35 has 358 comments."),
        ("kafka consumer timeout", ("other words " * 400).join(["kafka ", "consumer ", "timeout"])),
    ],
    ids=["one word", "parts of a name", "scattered"],
)
def test_a_weak_match_does_not_push_aside_an_exact_session(tell, query, text):
    tell(f"we hit {query} again")
    run("kb", "add", "note", text)
    assert types(query) == ["session", "kb"]
    assert types(query, "-n", 1) == ["session"]


def test_entries_leave_half_the_places_to_sessions(tell):
    for n in range(4):
        tell(f"quokka {n}"), run("kb", "add", f"note{n}", "a quokka")
    assert types("quokka", "-n", 4) == ["kb", "kb", "session", "session"]
    assert types("quokka", "-n", 4, "-t", "kb") == ["kb"] * 4


def test_types_and_filters_choose_what_is_found(tell, blog):
    tell("the quokka")
    run("kb", "add", "a", "the quokka"), run("correct", "Never feed the quokka.")
    assert types("quokka") == ["kb", "session"]
    assert types("quokka", "-t", "sessions") == types("quokka", "--agent", "claude") == ["session"]
    assert [hit["type"] for hit in data("history", "search", "quokka")] == ["session"]
    assert sorted(types("quokka", "-t", "kb,rules", "-t", "messages")) == ["kb", "rule", "session"]
    (rule,) = data("search", "quokka", "-t", "rules")
    assert (rule["status"], rule["project"]) == ("active", "acme/shop")
    assert types("quokka", "--when", "2001-01-01") == types("quokka", "--file", "a.py") == []
    assert "not a type" in refused("search", "quokka", "-t", "kbs")
    assert "only sessions" in refused("search", "quokka", "-t", "kb", "--agent", "claude")


def test_other_projects_entries_and_rules_are_found_unless_isolated(shop, blog, tool):
    run("kb", "add", "mine", "quokka"), run("kb", "add", "ours", "quokka", "--global")
    run("kb", "add", "theirs", "quokka", "-r", blog), run("correct", "-r", blog, "Avoid quokka.")
    assert sorted(paths("quokka")) == ["mine.md", "ours.md", "theirs.md"]
    assert sorted(paths("quokka", "-r", "shop")) == ["mine.md", "ours.md"]
    assert paths("quokka", "--global") == ["ours.md"]
    assert "theirs" not in tool("search", query="quokka")
    assert "theirs" in tool("search", query="quokka", project="all")
    assert types("quokka", "-t", "rules") == ["rule"]
    run("project", "set", blog, "--isolated")
    assert "theirs" not in tool("search", query="quokka", project="all")
    assert types("quokka", "-t", "rules,kb") == ["kb", "kb"]


def test_any_script_is_found_at_once_and_a_query_has_no_syntax(shop):
    run(
        "kb",
        "add",
        "a",
        "使用Redis缓存会话数据。Café crème, Привет, 데이터베이스를 C++ getUserName",
    )
    run("kb", "add", "b", "nothing of the kind")
    for query in ("缓存", "redis", "cafe", "CRE\u0300ME", "привет", "데이터", "C++", "user name"):
        assert paths(query) == ["a.md"], query
    for query in ('"', "*", "%", "", "NEAR(x", "\0"):
        assert paths(query) == []
    run("kb", "edit", "a", "the numbat")
    assert (paths("redis"), paths("numbats")) == ([], ["a.md"])
