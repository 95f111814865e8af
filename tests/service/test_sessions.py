from recalletta.model import message_json, session_json, stable_id
from tests.service.account import message, project, session, subagent


def test_sessions_are_listed_newest_first_without_subagents(alice):
    alice.send(session("old", started_at=1), session("new", started_at=3), subagent("sub", "new"))
    alice.send(session("blog", started_at=2, agent="gemini", project=stable_id("blog")))
    assert alice.listed() == alice.listed(project="", limit="") == ["new", "blog", "old"]
    assert alice.listed(agent="gemini", limit=1) == ["blog"]
    assert alice.listed(project=stable_id("shop")) == ["new", "old"]
    assert alice.listed(project="nowhere") == []


def test_a_session_is_read_by_either_id_in_pages(alice):
    said = [message(f"m{number}", number=number) for number in range(4)]
    alice.send(project(), session(), *reversed(said))
    assert alice.read(stable_id("one")) == session_json(session(), "shop") | {
        "messages": [message_json(each) for each in said],
        "next_offset": None,
        "owner": None,
    }
    pages = [alice.read("one", offset=offset, limit=2) for offset in (0, 2)]
    assert [[each["text"] for each in page["messages"]] for page in pages] == [
        ["m0", "m1"],
        ["m2", "m3"],
    ]
    assert [page["next_offset"] for page in pages] == [2, None]


def test_a_user_sees_only_their_own_data(alice, bob):
    alice.send(project(), session(), message("private plans"))
    assert bob.listed() == bob.found("private") == bob.feed() == []
    for id in ("one", stable_id("one")):
        assert bob.http.get(f"/v1/sessions/{id}").status_code == 404
    bob.send(session(), message("mine", revision=(9, 9, 9)))
    assert (alice.texts(), bob.texts()) == (["private plans"], ["mine"])
    assert (bob.found("private"), bob.read()["project"]) == ([], "")


def test_a_query_is_literal_text_in_any_script(alice):
    texts = {
        "POL-358": "see POL-358.",
        "TODO: fix": "# TODO: fix",
        "std::vector": "a std::vector<int>",
        "C++": "in C++17",
        "don't": "we don't",
        "AND": "this and that",
        "NEAR(": "near enough",
        "认证": "修复用户认证模块",
        "redis": "使用redis缓存",
        "缓存": None,
        "ПРИВЕТ": "привет мир",
        "로그인": "로그인을 고쳐",
        "cafe": "le café",
        "re\u0301sume\u0301": "my résumé",
        "deploying": "it deploys",
    }
    alice.send(session("decoy"), message("358 C vector pol 证认", "decoy"))
    for query, text in texts.items():
        if text:
            alice.send(session(query), message(text, query))
    for query, text in texts.items():
        assert alice.found(query) == [query if text else "redis"]
    for query in ('"', "*", "", " ", "^(", "\0", "_", 'x"y'):
        assert alice.found(query) == []


def test_more_words_rank_higher_and_conversation_outranks_tools(alice):
    alice.send(*map(session, ("both", "said", "tool")))
    alice.send(message("rotate the signing certificate", "both"), message("rotate", "both", 1))
    alice.send(message("we could rotate the logs every day or so", "said", type="reply"))
    alice.send(message("rotate rotate", "tool", type="output"))
    assert alice.found("rotate certificate unheardof") == ["both", "said", "tool"]


def test_words_of_grammar_count_only_in_a_query_that_has_no_others(alice):
    alice.send(session(), session("two"), message("the kiwi"), message("what is the time", "two"))
    assert alice.found("What's the kiwi?") == ["one"]
    assert alice.found("what is the") == ["two", "one"]


def test_a_subagents_match_counts_for_its_top_level_parent(alice):
    alice.send(project(), session(), subagent("child", "one"), subagent("grand", "child"))
    alice.send(message("word " * 200 + "\x1b[31mCafé\x1b[0m\nhere " + "word " * 200, "grand"))
    [hit] = alice.hits("cafe")
    score, snippet = hit.pop("score"), hit.pop("snippet")
    assert hit == session_json(session(), "shop") | {"type": "session", "owner": None}
    assert score > 0
    assert "word Café here word" in snippet
    assert len(snippet) <= 240


def test_a_subagent_is_found_as_itself_until_its_parent_arrives(alice):
    alice.send(subagent("child", "one"), message("kiwi", "child"))
    assert alice.found("kiwi") == ["child"]
    alice.send(session())
    assert alice.found("kiwi") == ["one"]


def test_filters_apply_before_the_limit(alice):
    blog = project("blog", aliases=["remote:example.com/acme/site"])
    late = session("late", project=blog.id, agent="gemini", started_at=50, updated_at=60)
    alice.send(blog, session(started_at=10, updated_at=20), late)
    alice.send(message("kiwi", at=20), message("kiwi", "late", type="output", at=55))
    assert alice.found("kiwi", limit=1) == alice.found("kiwi", until=55) == ["one"]
    for filters in (
        {"project": blog.id},
        {"project": "Blog"},
        {"project": "acme/site"},
        {"agent": "gemini"},
        {"since": 55},
        {"exclude_projects": [stable_id("shop")]},
    ):
        assert alice.found("kiwi", limit=1, **filters) == ["late"]
