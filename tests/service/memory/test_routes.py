import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from recalletta.redact import make_scrub
from tests.service.account import on_postgres, on_sqlite, places_holding
from tests.service.memory.assistant import Assistant
from tests.support.service import Service

TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


@pytest.mark.slow
def test_a_fact_is_kept_once_and_a_newer_one_supersedes_it(palui):
    palui.save("I live in Oslo. I like tea. I like tea!")
    palui.save(messages=[{"role": "user", "content": "I moved to Lisbon. i like tea"}])
    assert palui.facts() == ["I like tea.", "I moved to Lisbon."]
    assert (palui.found("Oslo"), palui.found("where do I live")) == ([], ["I moved to Lisbon."])
    history = [(memory["fact"], memory["current"]) for memory in palui.memories(history=True)]
    assert history[-1] == ("I live in Oslo.", False)

    for _ in range(2):
        palui.save("I live in Rome.", document_date="2019-05-01")
    assert palui.facts() == ["I like tea.", "I moved to Lisbon."]
    assert len(palui.facts(history=True)) == 4
    palui.save("I live in Oslo.")
    assert palui.facts() == ["I like tea.", "I live in Oslo."]


def test_containers_and_users_are_kept_apart(palui, alice, bob):
    document = palui.save("I keep bees.", source_id="one")
    [memory] = palui.memories()
    for other in (Assistant(alice, "work"), Assistant(bob)):
        assert (other.found("bees"), other.facts(), other.profile()["static"]) == ([], [], "")
        assert other.post("I keep goats.", source_id="one").status_code == 202
    for path in (f"/v1/memories/{memory['id']}", f"/v1/documents/{document}"):
        assert (bob.http.get(path).status_code, bob.http.delete(path).status_code) == (404, 404)
    assert palui.facts() == ["I keep bees."]
    assert alice.http.post("/v1/memories", json={"content": "x y"}).json()["container"] == "default"
    listed = alice.http.get("/v1/containers").json()["containers"]
    assert [each["container"] for each in listed] == ["default", "work", "home"]


@on_postgres
def test_saves_that_race_on_two_processes_make_one_document(palui, alice, tmp_path):
    with (
        Service(tmp_path, database=alice.service.database) as second,
        ThreadPoolExecutor(8) as pool,
    ):
        clients = [service.client(alice.key) for service in (alice.service, second) * 4]
        body = {
            "container": "home",
            "content": "Bees hum. " * 3000 + "\n\nI keep bees.",
            "source_id": "s",
        }
        answers = list(pool.map(lambda http: http.post("/v1/memories", json=body), clients))
        [id] = {answer.json()["id"] for answer in answers}
        palui.settled(id)
    assert sorted(answer.status_code for answer in answers) == [200] * 7 + [202]
    assert palui.facts() == ["I keep bees."]


def test_what_yields_no_fact_is_found_as_chunks(palui):
    article = (
        "Filler about nothing. " * 1500 + "Queens lay 2,000 eggs a day. " + "More filler. " * 50
    )
    document = palui.save(article)
    [hit] = palui.hits("queen eggs")
    assert (hit["type"], hit["id"], palui.facts()) == ("chunk", document, [])
    assert palui.tool("search_memories", query="queen eggs") == []
    assert palui.tool("search_memories", query="queen eggs", include_chunks=True) == [hit]
    asked = {"question": "How many eggs does a queen lay?"}
    assert not palui.tool("ask_memory", **asked)["covered"]
    answer = palui.tool("ask_memory", **asked, include_chunks=True)["answer"]
    assert answer == "Queens lay 2,000 eggs a day. [1]"


@on_sqlite
def test_an_answer_is_covered_only_if_memory_holds_it(palui):
    palui.save(
        "My sister lives in Porto. My favourite food is sushi. My dog is called Rex.\n"
        "I work at Acme. The launch is on Friday. I prefer the Helix editor."
    )
    for question, expected in {
        "Where does my sister live?": "Porto",
        "What is the user's favorite food?": "sushi",
        "What's my dog's name?": "Rex",
        "Where do I work?": "Acme",
        "When is the launch?": "Friday",
        "Which editor do I use?": "Helix",
        "Where do I live?": None,
        "What is my favourite colour?": None,
        "What is my cat's name?": None,
        "Why is the launch?": None,
        "What is it?": None,
    }.items():
        said = palui.tool("ask_memory", question=question)
        assert (said["covered"], len(said["citations"])) == (bool(expected), bool(expected)), (
            question
        )
        assert (expected or "no answer") in said["answer"]


def test_an_old_fact_with_every_word_beats_many_newer_ones(palui):
    palui.save("I paint green boats.")
    palui.save(
        messages=[
            {"role": "user", "content": f"I paint house {n}. I saw green boat {n}."}
            for n in range(120)
        ]
    )
    assert palui.found("paint green boats", limit=1) == ["I paint green boats."]
    assert len(palui.profile()["staticMemories"]) == 25
    assert len(palui.profile(q="green " + "茶" * 1994)["searchResults"]) == 10
    first = palui.tool("list_memories", limit=200)
    rest = palui.tool("list_memories", limit=200, cursor=first["nextCursor"])
    assert rest["nextCursor"] is None
    assert len({memory["id"] for memory in first["memories"] + rest["memories"]}) == 241


def test_secrets_are_redacted_on_receipt_and_by_later_scrubs(palui, alice):
    alice.send(make_scrub("quokkafig"))
    text = f"My token is {TOKEN}. My cat is quokkafig. My safe word is wombatplum."
    document = palui.save(text, title=f"wombatplum {TOKEN}", source_id="wombatplum-1")
    palui.save("I hid it. Dig by the zelkova. Then go north.")
    assert (
        places_holding(alice.service, TOKEN) == places_holding(alice.service, "quokkafig") == set()
    )
    assert palui.found("wombatplum") == ["My safe word is wombatplum."]

    alice.send(make_scrub("wombatplum"), make_scrub("Dig by the zelkova. Then go north."))
    for word in ("wombatplum", "zelkova"):
        assert places_holding(alice.service, word) == set()
    assert palui.found("safe word") == ["My safe word is [REDACTED:forgotten]."]
    assert palui.facts()[-1] == "I hid it."
    assert palui.post("Again.", source_id="wombatplum-1").json()["id"] == document
    assert Assistant(alice, TOKEN).post("I keep bees.").status_code == 400


def test_deleting_erases_the_text(palui, alice):
    document = palui.save(
        "Owner: I collect numbatpears.\nPalui: Like dugongkiwi?", title="okapilime"
    )
    alice.http.delete(f"/v1/documents/{document}").raise_for_status()
    assert palui.facts() == ["I collect numbatpears."]
    palui.delete("I collect numbatpears.")
    for word in ("numbatpear", "dugongkiwi", "okapilim"):
        assert places_holding(alice.service, word) == set()
    assert palui.facts(history=True) == []
    palui.save("I collect numbatpears.")
    palui.delete("I collect numbatpears.")


@on_sqlite
def test_bad_requests_are_refused_and_store_nothing(palui, alice):
    said = [{"role": "user", "content": "I keep bees."}]
    for fields in (
        {},
        {"content": " \n"},
        {"content": 7},
        {"content": "x" * 1_000_001},
        {"messages": []},
        {"messages": [{"role": "user", "content": "x" * 600_000}] * 2},
        {"url": "https://example.com"},
        {"content": "x", "messages": said},
        {"content": "x", "title": "t" * 301},
        {"content": "x", "source_id": "s" * 201},
        {"content": "x", "container": "c" * 129},
        {"content": "x", "container": " "},
        {"content": "x", "document_date": "soon"},
    ):
        response = palui.post(**fields)
        assert (response.status_code, response.json()["error"]["type"]) == (400, "invalid_request")
    assert alice.http.post("/v1/memories", content="{").json()["error"]["type"] == "invalid_json"
    assert alice.http.get("/v1/profile", params={"q": "q" * 2001}).status_code == 400
    assert alice.http.post("/v1/search", json={"q": "q", "limit": 51}).status_code == 400
    assert (
        alice.http.post("/mcp", json={}, headers={"Authorization": "Bearer rcl_x"}).status_code
        == 401
    )
    assert alice.http.get("/mcp").status_code == 405
    for name, arguments in {
        "add_memory": {"url": "https://example.com"},
        "search_memories": {"query": "x", "limit": 51},
        "ask_memory": {},
        "list_memories": {"cursor": "next"},
    }.items():
        result = palui.result(name, **arguments)
        assert result["isError"]
        assert json.loads(result["content"][0]["text"])["error"]["type"] == "invalid_request"
    assert [c["documents"] for c in alice.http.get("/v1/containers").json()["containers"]] == [0]


@on_sqlite
def test_text_as_people_save_it_reads_like_clean_text(palui):
    palui.save("\ufeffOwner: I keep \x1b[1mbees\x1b[0m.\r\n\r\nPalui: I am glad\0.\r\n")
    palui.tool("add_memory", content="我喜欢绿茶 '; DROP TABLE memories; --", title=None)
    assert palui.facts()[0] == "I keep bees."
    assert len(palui.found('绿茶 "OR* (%')) == 1


@on_sqlite
def test_a_model_may_send_empty_text_for_the_arguments_it_leaves_out(palui):
    unused = dict.fromkeys(("url", "title", "source_id", "document_date"), "")
    palui.tool("add_memory", content="I keep bees.", wait=True, **unused)
    assert palui.facts(cursor="", limit="") == palui.facts(cursor="\n") == ["I keep bees."]
