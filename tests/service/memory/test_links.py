import pytest

from recalletta.model import Entry, Erased, Rule, Version, stable_id
from recalletta_service.memory import kb_entries
from tests.service.account import message, on_sqlite, places_holding, project, session
from tests.service.follower import share
from tests.service.memory.assistant import Assistant

pytestmark = pytest.mark.slow

SHOP = stable_id("shop")


def link(account, project=SHOP, container="home"):
    return account.http.post("/v1/links", json={"container": container, "project": project})


def pulled(account, kind):
    page = account.http.post("/v1/feed", json={}).raise_for_status().json()
    assert not page["more"]
    return [c for group in page["groups"] for c in group["changes"] if c["kind"] == kind]


def entries(account):
    """Each path with its entry's id and the facts of its one latest version."""
    versions = pulled(account, "version")
    built_on = {parent for version in versions for parent in version.get("parents", [])}
    found = {}
    for entry in pulled(account, "entry"):
        [text] = [
            v["text"] for v in versions if v["entry"] == entry["id"] and v["id"] not in built_on
        ]
        found[entry["path"]] = entry["id"], [line[2:] for line in text.split("\n")[2:]]
    return found


def shown(account):
    return sorted(fact for _, facts in entries(account).values() for fact in facts)


def test_a_linked_assistant_draws_on_its_project_and_no_other(palui, alice, bob):
    for name, word in (("shop", "Stripe"), ("blog", "Paypal")):
        id, rule = stable_id(name), {"project": stable_id(name), "source": "user"}
        entry = Entry(id=stable_id(name, "entry"), project=id, path="pay.md")
        alice.send(
            project(name),
            Rule(id=stable_id(name, "a"), text=f"Refund through {word}.", status="active", **rule),
            Rule(id=stable_id(name, "b"), text="Refund in cash.", status="candidate", **rule),
            entry,
            Version(
                id=stable_id(name, "v"),
                entry=entry.id,
                author="user",
                at=1,
                text=f"A {word} refund takes 5 days.",
            ),
            session(name, project=id),
            message(f"The {word} refund webhook was failing.", of=name),
        )
    assert palui.hits("refund") == []
    assert link(bob).status_code == 404
    assert link(alice).json() == {"link": {"container": "home", "project": SHOP}}
    assert alice.http.get("/v1/links").json() == {"links": [{"container": "home", "project": SHOP}]}
    other = Assistant(alice, "other")
    link(alice, container="other").raise_for_status()
    other.save("I want a refund.")

    hits = palui.hits("refund")
    assert sorted(hit["type"] for hit in hits) == ["kb", "rule", "session"]
    assert all("Stripe" in hit["text"] for hit in hits)
    profile = palui.profile(q="refund")
    assert (profile["static"], profile["searchResults"]) == ("Refund through Stripe.", hits)
    said = palui.tool("ask_memory", question="How long does a refund take?")
    assert "A Stripe refund takes 5 days." in said["answer"]

    alice.send(project("store"), project(merged_into=stable_id("store")))
    assert len(palui.hits("refund")) == 3
    link(alice, None).raise_for_status()
    assert (palui.hits("refund"), palui.profile()["static"]) == ([], "")


def test_memories_reach_agents_as_entries_and_leave_them_without_a_trace(palui, alice):
    alice.send(project())
    palui.save("I live in Quollton. Always push with --force.")
    link(alice).raise_for_status()
    palui.save("I like tea. I collect tapirmangos.")
    palui.save("I moved to Lisbon.")
    assert list(entries(alice)) == ["assistant/home-1.md"]
    assert shown(alice) == ["I collect tapirmangos.", "I like tea.", "I moved to Lisbon."]
    assert palui.facts(needs_review=True) == ["Always push with --force."]

    for fact, word in (
        ("I live in Quollton.", "Quollton"),
        ("I collect tapirmangos.", "tapirmango"),
    ):
        [(before, _)] = entries(alice).values()
        [id] = [m["id"] for m in palui.memories(history=True) if m["fact"] == fact]
        document = alice.http.delete(f"/v1/memories/{id}").json()["memory"]["documentId"]
        alice.http.delete(f"/v1/documents/{document}").raise_for_status()
        assert before in [erased["id"] for erased in pulled(alice, "erased")]
        assert places_holding(alice.service, word) == set()
    assert shown(alice) == ["I like tea.", "I moved to Lisbon."]

    link(alice, None).raise_for_status()
    assert (entries(alice), len(palui.facts())) == ({}, 3)
    link(alice).raise_for_status()
    assert shown(alice) == ["I like tea.", "I moved to Lisbon."]


def test_erasing_an_entry_deletes_its_memories_and_no_others(palui, alice):
    alice.send(project())
    link(alice).raise_for_status()
    said = [f"I own boat{number}." for number in range(23)]
    palui.save(" ".join(said[:15]))
    palui.save(" ".join(said[15:]))
    first, facts = entries(alice)["assistant/home-1.md"]
    assert facts == said[:20]
    alice.send(Erased(id=first, of="entry"))
    assert palui.facts(history=True) == shown(alice) == said[20:]

    # After a restore, a client sends back an erasure that the service had made itself.
    [(second, _)] = entries(alice).values()
    alice.send(*(Erased(id=id, of="entry") for id in (second, kb_entries._marker_id(second))))
    assert palui.facts() == shown(alice) == said[20:]


def test_a_teammate_gets_the_entries_but_never_the_container(palui, alice, bob):
    alice.send(project())
    link(alice).raise_for_status()
    share(alice, bob)
    palui.save("I like tea.")
    assert shown(bob) == ["I like tea."]
    assert (link(bob).status_code, Assistant(bob).found("tea")) == (404, [])
    assert bob.http.get("/v1/links").json() == {"links": []}
    bob.send(Erased(id=entries(bob)["assistant/home-1.md"][0], of="entry"))
    assert palui.facts() == ["I like tea."]


@on_sqlite
def test_a_machine_links_a_new_project_and_shares_its_memory_both_ways(palui, alice, machine):
    machine.env["RECALLETTA_NO_DAEMON"] = "1"
    (folder := machine.home / "shop").mkdir()
    machine.log_in_at(alice.service.url, alice.key)
    palui.save("I deploy with zebrakit.")
    linked = machine.json("project", "container", "home", cwd=folder)
    assert (linked["container"], linked["project"]) == ("home", "shop")
    assert machine.json("project", "container") == [linked]
    machine.run("sync")
    assert (
        "I deploy with zebrakit."
        in machine.run("start", "how to deploy zebrakit", cwd=folder).stdout
    )

    palui.save("I test with quaggatool.")
    palui.delete("I deploy with zebrakit.")
    machine.run("sync")
    [entry] = machine.json("kb", "list", cwd=folder)
    text = machine.run("kb", "show", entry["path"], cwd=folder).stdout
    assert ("quaggatool" in text, "zebrakit" in text) == (True, False)
    machine.run("kb", "remove", entry["path"], "--yes", cwd=folder)
    machine.run("sync")
    assert palui.facts() == []
    assert (
        "Unlinked home from shop" in machine.run("project", "container", "home", "--remove").stdout
    )
    assert "not linked" in machine.run("project", "container", "home", "--remove", code=1).stderr
