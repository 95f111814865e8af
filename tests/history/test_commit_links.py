"""A session is linked to a commit only if the commit includes its work."""

import pytest

pytestmark = pytest.mark.slow

IDIOM = "    log.debug(locals())\n"
TAX = f"def tax(price):\n{IDIOM}    rate = load_rate()\n    return round(price * rate)\n"
FEE = f"def fee(price):\n{IDIOM}    least = load_minimum()\n    return max(price, least)\n"
HEADER = "import logging as log\n"


@pytest.fixture(autouse=True)
def prices(shop):
    shop.write("a.py", HEADER)
    shop.commit("Begin")


def shown(machine, session):
    machine.run("import")
    return [link["subject"] for link in machine.json("show", session.id)["commits"]]


def explained(machine, shop, target):
    machine.run("import")
    answer = machine.json("why", target, cwd=shop.root)
    return [(link["session_id"], link["evidence"]) for link in answer["sessions"]]


def add_tax(shop):
    return shop.session("Add the tax to each price").replace("a.py", HEADER, HEADER + TAX)


def wait(shop, hours):
    for _ in range(hours * 60):
        shop.tick()


def test_a_commit_that_shares_only_an_idiom_with_abandoned_edits_is_not_linked(machine, shop):
    session = add_tax(shop)
    shop.write("a.py", HEADER + FEE)
    shop.commit("Add a fee")
    assert shown(machine, session) == []


def test_an_idiom_in_one_commit_does_not_hide_the_commit_that_has_the_edits(machine, shop):
    session = add_tax(shop)
    shop.write("a.py", HEADER + FEE)
    shop.commit("Add a fee")
    shop.write("a.py", HEADER + FEE + TAX)
    shop.commit("Add tax")
    assert shown(machine, session) == ["Add tax"]


def test_a_line_does_not_go_to_the_session_that_wrote_its_like_for_an_earlier_commit(machine, shop):
    session = add_tax(shop)
    shop.commit("Add tax")
    shop.write("a.py", HEADER + TAX + FEE)
    shop.commit("Add a fee")
    assert explained(machine, shop, "a.py:3") == [(session.id, "text")]
    assert explained(machine, shop, "a.py:7") == []


def test_a_rebase_does_not_give_an_older_commit_to_a_later_session(machine, shop):
    shop.write("a.py", HEADER + FEE)
    shop.commit("Add a fee")
    session = add_tax(shop)
    shop.commit("Add tax")
    shop.git("rebase", "-q", "--force-rebase", "HEAD~2")
    assert shown(machine, session) == ["Add tax"]
    assert explained(machine, shop, "a.py:7") == []


def test_edits_that_a_person_amends_into_an_older_commit_are_linked(machine, shop):
    shop.write("a.py", HEADER + FEE)
    shop.commit("Add prices")
    session = add_tax(shop)
    shop.git("commit", "-qa", "--amend", "--no-edit")
    assert shown(machine, session) == ["Add prices"]
    assert explained(machine, shop, "a.py:2") == [(session.id, "text")]


@pytest.mark.parametrize("has_file_moved_on", [False, True])
def test_the_same_text_weeks_later_is_linked_only_as_the_files_next_commit(
    has_file_moved_on, machine, shop
):
    session = add_tax(shop)
    if has_file_moved_on:
        shop.write("a.py", "import math\n")
        shop.commit("Start again")
    wait(shop, hours=14 * 24)
    shop.write("a.py", HEADER + TAX)
    shop.commit("Add tax")
    assert shown(machine, session) == ([] if has_file_moved_on else ["Add tax"])
    writers = [] if has_file_moved_on else [(session.id, "text")]
    assert explained(machine, shop, "a.py:2") == writers


def test_a_failed_edit_is_in_no_commit(machine, shop):
    session = shop.session("Add the tax to each price").replace("a.py", "absent", TAX)
    shop.write("a.py", HEADER + TAX)
    shop.commit("Add tax")
    assert shown(machine, session) == []


def test_an_edit_of_the_day_before_is_not_linked_by_time(machine, shop):
    add_tax(shop)
    wait(shop, hours=20)
    shop.write("a.py", HEADER + "RATE = compute_rate()\n")
    shop.commit("Add the rate")
    assert explained(machine, shop, "a.py:2") == []


def test_no_session_is_guessed_by_time_when_another_made_the_commit(machine, shop):
    add_tax(shop)
    shop.write("a.py", HEADER + "RATE = compute_rate()\n")
    maker = shop.session("Commit all that is here").commit("Add the rate")
    assert explained(machine, shop, "a.py:2") == [(maker.id, "commit")]
