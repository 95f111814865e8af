"""The full-text index finds and ranks the same on either engine."""

from contextlib import closing
from hashlib import sha256

from recalletta_service.http import api_keys
from recalletta_service.storage import open_database
from tests.service.account import message, session


def test_a_huge_message_is_searched_to_its_end(alice):
    # Five digits: other tests check that the shared index lacks some smaller numbers.
    tickets = " ".join(f"POL-{10_000 + number}" for number in range(3000))
    distinct = " ".join(sha256(b"%d" % number).hexdigest() for number in range(20_000))
    alice.send(session(), message(f"{tickets} {distinct} last-words"))
    for query in (*(f"POL-{10_000 + n}" for n in (0, 249, 250, 255, 256, 2999)), "last-words"):
        assert alice.found(query) == ["one"]
    assert alice.found("POL-13000 10005-10007 words-last") == []


def test_text_past_an_engines_limits_is_kept_and_found(alice):
    long = "".join(sha256(b"%d" % number).hexdigest() for number in range(200))
    alice.send(session(long), message(f"{long} nul\0byte it's a\\b 100% $1 :name ?", long))
    for query in (long, "byte", "it's", "a\\b", "100%", "$1", ":name"):
        assert alice.found(query) == [long]
    assert alice.found(long[:-1]) == alice.listed(agent="\0") == alice.listed(project="\0") == []
    assert alice.http.get("/v1/sessions/%00").status_code == 404


def test_rare_repeated_and_prominent_words_rank_higher(alice):
    filler = {f"filler{n}": "plum and some other words" for n in range(3)}
    filler |= {f"other{n}": "nothing of any interest here" for n in range(12)}
    texts = {
        "thrice": "kiwi kiwi kiwi other words",
        "once": "kiwi and some other words",
        "long": "kiwi and some other words" + " more" * 20,
        "rare": "quince and some other words",
    }
    for name, text in (filler | texts).items():
        alice.send(session(name), message(text, name))
    assert alice.found("kiwi") == ["thrice", "once", "long"]
    assert alice.found("plum quince")[0] == "rare"


def test_a_changed_message_is_found_by_its_new_text_only(alice):
    alice.send(session(), message("kiwi"))
    alice.send(message("plum", revision=(1, 1, 2)))
    assert (alice.found("kiwi"), alice.found("plum")) == ([], ["one"])


def test_the_index_itself_keeps_to_the_users_asked_for(alice, bob, service):
    for user in (alice, bob):
        user.send(session(), message("kiwi"))
    with closing(open_database(str(service.database))) as database, database.snapshot() as db:
        scopes = [api_keys.find_user(database, user.key).id for user in (alice, bob)]
        index = db.index("message_index")
        found = [
            db.execute(*index.build_match_query(scopes[:n], "kiwi")).fetchall() for n in (1, 2)
        ]
    assert [len(rows) for rows in found] == [1, 2]
