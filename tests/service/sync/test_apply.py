from contextlib import closing

from msgspec.structs import replace

from recalletta.model import stable_id
from recalletta.redact import make_scrub
from recalletta_service.http import api_keys
from recalletta_service.storage import open_database
from recalletta_service.sync import apply
from tests.service.account import message, places_holding, project, session, subagent
from tests.service.follower import (
    DIARY,
    SHOP,
    Follower,
    candidate,
    entry,
    erase,
    forget,
    mail,
    pin,
    quote,
    rule,
    version,
)


def stored(account, *kinds):
    return [change for change in Follower(account).pull() if change["kind"] in kinds]


def test_an_erasure_takes_an_entrys_versions_and_pin_whenever_they_come(alice, service):
    doomed = [entry(revision=9), version("zyxerase"), pin("setup"), rule(text="zyxerase")]
    alice.send(project(), *doomed, entry("kept"), version("stays", "kept"))
    alice.send(erase("setup"), erase("tabs", "rule"))
    assert places_holding(service, "zyxerase") == set()
    alice.send(*doomed, version("zyxerase again"))
    assert sorted(Follower(alice).kinds()) == ["entry", "erased", "erased", "project", "version"]


def test_a_tombstone_takes_the_sessions_mail_pin_and_quotes_whenever_they_come(alice, service):
    doomed = [
        mail("zyxgone to"),
        mail("zyxgone from", to="two", sender=stable_id("child")),
        pin("one"),
        candidate("zyxgone", "one"),
        rule(evidence=[quote("zyxgone"), quote("still said", "two")]),
    ]
    other = mail(f'about "{stable_id("one")}"', to="two")
    alice.send(project(), session(), subagent("child", "one"), *doomed, other)
    for _ in range(2):
        alice.send(forget())
        assert places_holding(service, "zyxgone") == set()
        assert [change["id"] for change in stored(alice, "mail", "pin")] == [other.id]
        [left] = stored(alice, "rule")
        assert [said["text"] for said in left["evidence"]] == ["still said"]
        alice.send(*doomed)


def test_a_rule_confirmed_before_its_session_was_forgotten_may_arrive_after(alice):
    alice.send(project(), candidate("tabs", "one"))
    alice.send(forget())
    assert stored(alice, "rule", "erased") == []
    alice.send(rule(revision=1))
    assert [change["status"] for change in stored(alice, "rule")] == ["active"]


def test_a_scrub_reaches_every_kind(alice, service):
    word = "zyxeverywhere"
    holding = [
        rule(text=word, file=word, evidence=[quote(word)]),
        entry(path=f"{word}.md"),
        version(word),
        mail(word),
    ]
    alice.send(project(), *holding)
    follower = Follower(alice)
    follower.pull()
    alice.send(make_scrub(word))
    assert {*follower.kinds()} == {"scrub", "project", "rule", "entry", "version", "mail"}
    alice.send(*holding)
    assert places_holding(service, word) == set()
    assert follower.pull() == []


def test_a_version_that_was_redacted_again_leaves_no_trace(alice, service):
    plain = version("the pin is zyxagain")
    alice.send(project(), entry(), plain)
    alice.send(replace(plain, text="the pin is [REDACTED:custom]"), plain)
    assert places_holding(service, "zyxagain") == set()


def test_mail_stays_delivered_and_only_the_latest_delivered_is_kept(alice):
    count = apply.MAX_DELIVERED_MAIL
    alice.send(mail("waiting"), mail("oldest", delivered_at=5), mail("oldest"))
    assert [change.get("delivered_at") for change in stored(alice, "mail")] == [None, 5]
    alice.send(*(mail(str(number), delivered_at=1) for number in range(count)))
    alice.send(mail("waiting", delivered_at=1))
    texts = {change["text"] for change in stored(alice, "mail")}
    assert (len(texts), texts & {"waiting", "oldest"}) == (count + 1, {"waiting"})


def test_whatever_names_a_merged_project_belongs_to_the_survivor(alice):
    alice.send(project(), project("diary"), session("early", project=DIARY), rule(project=DIARY))
    alice.send(project("diary", merged_into=SHOP))
    alice.send(session("late", project=DIARY), entry(project=DIARY))
    assert {change["project"] for change in stored(alice, "session", "rule", "entry")} == {SHOP}
    assert sorted(alice.listed(project="diary")) == sorted(alice.listed(project=SHOP))
    assert len(alice.listed(project=DIARY)) == 2


def test_merges_in_opposite_directions_leave_one_project(alice, bob):
    merges = [project(merged_into=DIARY), project("diary", merged_into=SHOP)]
    for user, order in ((alice, merges), (bob, merges[::-1])):
        user.send(project(), project("diary"), session(), session("two", project=DIARY))
        for merge in order:
            user.send(merge)
        assert {change["project"] for change in stored(user, "session")} == {min(SHOP, DIARY)}


def test_of_two_merges_of_one_project_the_target_not_chosen_keeps_its_own(alice):
    chosen, other = sorted([SHOP, DIARY])
    alice.send(project(), project("diary"), session(project=other))
    alice.send(project("blog", merged_into=other))
    alice.send(project("blog", merged_into=chosen), session("late", project=stable_id("blog")))
    assert (alice.listed(project=other), alice.listed(project=chosen)) == (["one"], ["late"])


def test_what_the_service_writes_itself_is_redacted_and_travels(alice, service):
    first = version("first")
    edits = [version(text, parents=[first.id], at=at) for at, text in enumerate(("ours", "theirs"))]
    alice.send(project(), make_scrub("theirs"), rule(), candidate("maybe", "one"), message("m"))
    with closing(open_database(str(service.database))) as database:
        with database.writing(user := api_keys.find_user(database, alice.key)) as records:
            apply.apply_changes(records, [entry(), first, *edits])
        with database.reading(user) as records:
            assert records.list_active_rules(SHOP) == [rule()]
            [(found, heads)] = records.list_current_entries(SHOP, lambda _: False)
    assert (found, [head.text for head in heads]) == (entry(), ["[REDACTED:forgotten]", "ours"])
    assert len(stored(alice, "version")) == 3
