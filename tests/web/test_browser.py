"""Every view in Chromium. One module, because Playwright keeps an event loop while it is open."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from recalletta import config, hook_log
from recalletta.actions import daemon_control
from recalletta.kb import changes, entries
from recalletta.model import Project, Usage, Version
from recalletta.rules import lifecycle
from recalletta.store import kb, outbox, pins, projects, rules, sessions, summaries
from recalletta.store.replication.apply import ChangeReceiver
from recalletta.store.sharing import ShareReceiver
from tests.store.sharing import test_intake as theirs
from tests.support.conversation import Conversation
from tests.support.machine import git
from tests.support.transcripts import Claude, Codex
from tests.web import story
from tests.web.browser import AXE, CHROMIUM, LOOKS, Tab, chromium

HTML = "<img src=x onerror=alert(1)><script>alert(1)</script>\"'&amp;"
HOSTILE = f"{HTML} [link](javascript:alert(1)) ![pic](https://pics.example/a.png) {'w' * 150}"
ALONE = {"RECALLETTA_NO_DAEMON": "1"}

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not (CHROMIUM and AXE.exists()):
        pytest.skip("needs chromium on PATH, and axe-core, which scripts/test installs")
    with chromium() as browser:
        yield browser


@pytest.fixture
def tab(browser, dashboard):
    """It may log only the refusals that a test has caused, and has put in `expected`."""
    tab = Tab(browser, dashboard)
    tab.expected = []
    yield tab
    tab.page.close()
    assert [re.sub(r".*status of (\d+).*", r"\1", error) for error in tab.errors] == tab.expected
    assert [url for url in tab.requests if not url.startswith(f"{tab.origin}/")] == []
    assert [url for url in tab.requests if dashboard.keys.token in url.partition("#")[0]] == []


def inspect(tab):
    """Nothing has become markup, nothing spills sideways, and axe is content, in every look."""
    page = tab.page
    assert page.locator("body script, img:not([src='/icon.svg']), [href^=javascript]").count() == 0
    for look in LOOKS:
        tab.look(look)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), (page.url, look)
        assert tab.faults() == [], (page.url, look)
    tab.look("light")


def test_the_first_run_installs_and_starts(tab, machine, memory, repo, monkeypatch):
    (programs := machine.home.parent / "bin").mkdir()
    (programs / "git").symlink_to(shutil.which("git"))  # and no real agent or service manager
    monkeypatch.setenv("PATH", os.pathsep.join([str(programs), str(Path(sys.executable).parent)]))
    page = tab.open("setup")
    expect(page.get_by_text("None of these agents is installed")).to_be_visible()
    for view in ("overview", "search", "rules", "kb", "context/past", "health", "nowhere"):
        expect(tab.open(view).locator(".empty").first).to_be_visible()

    earlier = Claude(machine.home, repo).turn("Rename the cart module")
    tab.open("").get_by_text("It changes").click()
    expect(page.get_by_text("~/.claude/settings.json")).to_be_visible()
    inspect(tab)
    assert not (machine.home / ".claude/settings.json").exists()
    tab.press("Install and start")
    expect(
        page.get_by_text("Set up claude. Imported 1 session. The monitor is running.")
    ).to_be_visible()
    assert "recalletta-hook" in json.dumps(
        json.loads((machine.home / ".claude/settings.json").read_text())
    )
    assert (
        daemon_control.get_pid()
        and daemon_control.list_watched_agents(memory.store) == ["claude"]
        and memory.session(earlier.id)
    )
    assert machine.json("init", "--dry-run")["changes"] == []
    page.get_by_role("link", name="Open the overview").click()
    expect(page.get_by_text("Rename the cart module")).to_be_visible()
    expect(page.get_by_role("link", name="Monitor on")).to_be_visible()


def test_every_view_shows_hostile_text_as_text_and_is_accessible(tab, machine, memory):
    repo, store = machine.repository("<img src=x onerror=alert(1)>", remote=None), memory.store
    work = Claude(machine.home, repo)
    work.branch = HTML
    code = f"```html\n{HTML}\n```\n```python\ndef f(x: int): return 'a' + 1  # b\n```\n```diff\n+a\n-b\n```"
    work.turn(
        HOSTILE, f"# {HOSTILE}\n\nWe decided to use {HTML}.\n\n|a|\n|-|\n|{HOSTILE}|\n\n{code}"
    )
    work.tool(HTML, {"command": HOSTILE}, HOSTILE, failed=True).edit(f"{HTML}.js", HOSTILE)
    work.shell("git commit", git(repo, "commit", "--allow-empty", "-m", HTML)).turn(f"Again {HTML}")
    memory.take(work)
    memory.take(story.subagent(work, HOSTILE, HOSTILE))
    session = memory.session(work.id)
    sessions.save(store, replace(session, id="f" * 32, session_id=HTML, agent=HTML))
    projects.save(store, replace(projects.get(store, session.project), name=HOSTILE))
    summaries.add(store, session.id, "change", HOSTILE)
    lifecycle.correct(store, config.load(), f"Always write {HTML}", session.project)
    origin = {"source": "prompt", "session": session.id, "quote": HOSTILE, "file": HTML}
    lifecycle.propose(store, config.load(), f"Never force-push {HOSTILE}", project=None, **origin)
    for text in (HTML, f"# {HOSTILE}\n\n{code}"):
        entry = entries.save_text(
            store, str, session.project, f"&lt;b&gt;'{'w' * 150}.md", text, "agent"
        )
    story.hook(work, "start")
    hook_log.record(HTML, HTML, 0.03, 0, HOSTILE)
    memory.hits("index")

    def shows(address, *selectors):
        page = tab.open(address) if address else tab.settle()
        for selector in selectors:
            expect(page.locator(selector).filter(has_text="<img src=x").first).to_be_visible()
        inspect(tab)
        return page

    page = shows("overview", ".legend", ".row")
    shows("search?q=onerror", ".hit .name", ".hit .snippet", ".hit .facts")
    for summary in tab.open(f"session/{session.id}").locator(".tool summary").all():
        summary.click()
    shows(
        None, "h1", ".prompt", ".reply td", ".output", ".subagent", "section:has-text('Commits') li"
    )
    tab.press("Forget")
    shows(None, "dialog")
    shows("rules", ".rule .name", ".rule q")
    shows(f"kb/{entry.id}", ".prose pre")
    tab.press("Edit")
    inspect(tab)
    shows("context", ".run.item")
    shows("context/past", ".row").locator("a.row").click()
    expect(page.get_by_role("heading", name="What this session was given")).to_be_visible()
    shows(None, ".run.item")
    shows("health", "td", ".card-foot")
    shows("forget")


def test_search_follows_the_keys_and_back_returns_to_it(tab, machine, memory, repo):
    memory.take(Claude(machine.home, repo).turn("Speed up the invoice export"))
    memory.take(Codex(machine.home, repo).turn("Fix the invoice numbers"))
    memory.take(Codex(machine.home, repo).turn("Rename the cart module"))
    page, hits = tab.open("overview"), tab.page.locator("a.hit")
    page.keyboard.press("/")
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.keyboard.type("invo")
    expect(hits.locator("mark")).to_have_text(["invoice"] * 2)
    second = hits.nth(1).locator(".name").inner_text()
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("heading", level=1)).to_have_text(second)
    page.go_back()
    expect(hits.nth(1)).to_be_focused()
    page.get_by_label("Agent").select_option("claude")
    expect(hits.locator(".name")).to_have_text(["Speed up the invoice export"])
    page.reload()
    expect(hits.locator(".name")).to_have_text(["Speed up the invoice export"])
    assert page.url.endswith("/#/search?q=invo&agent=claude")
    tab.open("overview").locator(".bars a").last.focus()
    for key in ("ArrowLeft", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(hits).to_have_count(3)


def test_a_long_session_opens_at_the_match_and_loads_little_else(tab, machine, memory, repo):
    work = Claude(machine.home, repo)
    for n in range(1250):
        output = "a line of the log\n" * 1500 + "the quokka escaped" if n == 900 else "passed"
        work.prompt(f"Step {n}").shell("make", output).reply(
            "A wombat!" if n in (5, 1200) else "Done."
        )
    assert len(memory.take(work)) == 5000
    memory.hits("index")
    page = tab.open("search?q=quokka")
    page.keyboard.press("Enter")
    mark = page.locator(".found mark")
    expect(mark).to_have_text("quokka")
    expect(page.locator(".steps:not(.gap)").nth(1)).to_be_attached()  # a neighbour has come since
    expect(mark).to_be_in_viewport()
    assert page.locator(".step").count() <= 200
    tab.press("Next part")
    expect(page.locator(".pager")).to_contain_text("part 1 of")

    page.get_by_label("Find in this session").fill("wombat")
    for status in ("2 of 2", "1 of 2"):
        page.keyboard.press("Enter")
        expect(page.locator(".finder")).to_contain_text(status)
        expect(mark).to_have_text("wombat")
        expect(mark).to_be_in_viewport()
    page.locator(".finder input").blur()
    page.keyboard.press("j")
    expect(page.locator(".found")).to_have_count(0)
    expect(page.locator(".prompt").get_by_text("Step 6", exact=True)).to_be_in_viewport()
    tab.press("End")
    last = page.locator(".prompt").get_by_text("Step 1249")
    expect(last).to_be_in_viewport()
    page.get_by_role("link", name="Health").click()
    expect(page.get_by_role("heading", name="Health")).to_be_visible()
    page.go_back()
    expect(last).to_be_in_viewport()


@pytest.mark.parametrize("key, reached", [("j", "Step 301"), ("k", "Step 300"), (None, "Step 0")])
def test_a_jump_takes_over_from_one_that_is_still_loading(tab, machine, memory, repo, key, reached):
    work = Claude(machine.home, repo)
    for n in range(400):
        work.turn(f"Step {n}", "A wombat!" if n == 300 else "Done.")
    memory.take(work)
    page, held = tab.open(f"session/{work.id}"), []
    expect(page.locator(".prompt").first).to_be_visible()
    page.route("**/session/steps", lambda route: held.append(route))
    page.get_by_label("Find in this session").fill("wombat")
    page.keyboard.press("Enter")
    expect(page.locator(".finder")).to_contain_text("1 of 1")
    page.locator(".finder input").blur()
    if key:
        page.keyboard.press(key)
    else:
        tab.press(reached)
    while held:
        held.pop().continue_()
    page.unroute("**/session/steps")
    expect(page.locator(".reply", has_text="A wombat!")).to_be_attached()
    expect(page.locator(".prompt").get_by_text(reached, exact=True)).to_be_in_viewport()
    expect(page.locator(".found")).to_have_count(0)


def test_a_quote_opens_where_it_was_said_and_stays_out_of_the_history(tab, machine, memory, repo):
    memory.take(work := Claude(machine.home, repo).turn("Use the cache").turn("Avoid zyxyarn"))
    origin = {"source": "prompt", "session": memory.session(work.id).id, "quote": "Avoid zyxyarn"}
    lifecycle.propose(memory.store, config.load(), "Use pnpm", project=None, **origin)
    page = tab.open("rules")
    page.locator(".rule", has_text="Use pnpm").get_by_role("link").click()
    expect(page.locator(".step.found")).to_contain_text("Avoid zyxyarn")
    assert "zyxyarn" not in page.url + page.title()


def test_a_session_shows_its_structure_and_marks_what_was_undone(tab, memory, repo):
    source = Conversation(memory.store, repo).say(("prompt", "The importer is too long"))
    talk = Conversation(memory.store, repo, planned_in=source.id, usage=[Usage(HTML, input=1200)])
    talk.say(("plan", "# Split the importer"), ("todos", f"- [ ] {HOSTILE}"), ("summary", "Begun."))
    talk.say(("link", "https://example.com/shop/pull/7"), ("link", "javascript:alert(1)"))
    talk.answer(talk.call("rm -r src"), "No", stopped="refused")
    talk.add("prompt", "Rewrite it all instead", undone=True)
    page = tab.open(f"session/{talk.id}")
    expect(page.locator(".step")).to_contain_text(["Plan", "Summary", "refused", "undone"])
    expect(page.locator(".step")).to_have_count(4)
    about = page.locator(".about-session")
    expect(about).to_contain_text("1,200 tokens in")
    expect(about).to_contain_text(HOSTILE)
    expect(about.get_by_role("link", name="https://example.com/shop/pull/7")).to_be_visible()
    inspect(tab)
    about.get_by_role("link", name="The importer is too long").click()
    expect(page.locator("section", has_text="Carried out in")).to_contain_text("Split the importer")


def test_the_reader_outlasts_a_failed_find_and_notices_new_messages(tab, machine, memory, repo):
    memory.take(work := Claude(machine.home, repo).turn("Feed the wombat", "שלום, world!"))
    tab.page.clock.install()
    page = tab.open(f"session/{work.id}")
    expect(page.locator(".reply .prose p")).to_have_css("unicode-bidi", "plaintext")
    busy = {"status": 503, "json": {"error": "The store is busy."}}
    page.route("**/session/find", lambda route: route.fulfill(**busy), times=1)
    tab.expected.append("503")
    page.get_by_label("Find in this session").fill("wombat")
    for place, said in ((".toast", "The store is busy."), (".finder", "1 of 1")):
        page.keyboard.press("Enter")
        expect(page.locator(place)).to_contain_text(said)
    memory.take(work.turn("Now the quokka"))
    page.clock.fast_forward(5000)
    tab.press("Show the rest")
    expect(page.locator(".prompt").last).to_contain_text("Now the quokka")


def test_rules_are_confirmed_rejected_and_added(tab, memory):
    origin = {"project": None, "source": "review", "session": None, "quote": None}
    for text in ("Give every migration a way back", "Indent with tabs"):
        lifecycle.propose(memory.store, config.load(), text, **origin)
    page = tab.open("rules")
    tab.press("Reject")
    expect(page.locator(".rule")).to_have_count(1)
    # The second half of a double click lands on the rule that has moved up.
    second_click = "b => b.dispatchEvent(new MouseEvent('click', {detail: 2, cancelable: true}))"
    assert page.get_by_role("button", name="Reject", exact=True).evaluate(second_click)
    tab.press("Confirm")
    expect(page.get_by_text("Nothing to review")).to_be_visible()
    page.get_by_label("A new rule").fill("Use pnpm, not npm")
    page.keyboard.press("Enter")
    expect(page.locator(".rule")).to_have_count(2)
    assert {rule.text: rule.status for rule in rules.select(memory.store)} == {
        "Indent with tabs": "rejected",
        "Give every migration a way back": "active",
        "Use pnpm, not npm": "active",
    }


def test_an_edit_never_overwrites_a_change_made_meanwhile(tab, memory):
    page, store = tab.open("kb/new"), memory.store
    page.get_by_label("Path").fill("deploy")
    page.get_by_label("Text, in Markdown").fill("# Deploy\n\nFirst.")
    tab.press("Preview")
    expect(page.locator(".preview .heading")).to_have_text("Deploy")
    tab.press("Save")
    tab.press("Edit")
    page.get_by_label("Text, in Markdown").fill("Mine.")
    entries.save_text(store, str, None, "deploy.md", "Theirs.", "agent")
    tab.open("rules"), tab.open("kb")  # the draft outlasts that
    tab.press("Save")
    tab.expected.append("409")
    expect(page.locator(".theirs")).to_have_text("Theirs.")
    assert kb.get_by_path(store, None, "deploy.md").version.text == "Theirs."
    tab.press("Save mine as the next version")
    expect(page.locator(".card-body > .prose:not(.preview)")).to_have_text("Mine.")
    texts = [
        version.text
        for version in kb.list_versions(store, kb.get_by_path(store, None, "deploy.md"))
    ]
    assert texts == ["Mine.", "Theirs.", "# Deploy\n\nFirst."]
    tab.press("Pin")
    expect(page.get_by_role("button", name="Unpin")).to_be_visible()
    tab.press("Erase")
    page.get_by_role("dialog").get_by_role("button", name="Erase").click()
    expect(page.get_by_text("No entries yet")).to_be_visible()


def test_an_agents_changes_to_pinned_text_are_shown_to_accept_or_drop(tab, memory):
    store = memory.store
    entry = entries.save_text(store, str, None, "deploy.md", "First.", "user")
    pins.set_pin(store, entry.id, True)
    changes.apply_or_propose(store, entry, "erase", "agent")
    changes.write_or_propose(store, str, None, "deploy.md", "<b>Second.</b>", "agent")
    page = tab.open("kb")
    expect(page.locator(".theirs").last).to_contain_text("+<b>Second.</b>")
    assert tab.faults() == []
    page.get_by_role("button", name="Drop").first.click()
    expect(page.get_by_text("An agent proposes")).to_have_count(1)
    tab.press("Accept")
    expect(page.get_by_text("An agent proposes")).to_have_count(0)
    assert kb.get(store, entry.id).version.text == "<b>Second.</b>"


def test_concurrent_versions_are_both_shown_until_an_edit_settles_them(tab, memory):
    entry = entries.save_text(memory.store, str, None, "deploy.md", "First.", "user")
    entries.save_text(memory.store, str, None, "deploy.md", "Edited here.", "user")
    facts = {"entry": entry.id, "parents": [entry.version.id], "author": "user", "at": 1}
    ChangeReceiver(memory.store, config.load()).apply(
        [Version(id="a" * 32, text="Edited there.", **facts)]
    )
    page = tab.open("kb")
    for text in ("to merge", "in more than one place", "Edited here.", "Edited there."):
        expect(page.locator("main")).to_contain_text(text)
    assert tab.faults() == []
    tab.press("Edit")
    expect(page.locator(".theirs")).to_contain_text("Edited")
    page.get_by_label("Text, in Markdown").fill("Both.")
    page.keyboard.press("Control+s")
    expect(page.get_by_text("to merge")).to_have_count(0)
    assert kb.get_by_path(memory.store, None, "deploy.md").concurrent == ()


def test_what_a_teammate_shares_is_marked_and_cannot_be_edited(tab, memory, ask):
    sent = [
        Project(id=theirs.THEIRS, name="shop", aliases=[theirs.SHOP]),
        *theirs.session("shared"),
        *theirs.entry("deploy.md", "Ask first."),
        theirs.rule("Indent with tabs"),
    ]
    ShareReceiver(memory.store, config.load(), theirs.share("reviewer")).apply(
        msgspec.to_builtins(sent)
    )
    page = tab.page
    for view in ("search", f"session/{sent[1].id}", "kb", "rules"):
        expect(tab.open(view).locator("main .badge").first).to_have_text("from reviewer")
        expect(page.get_by_role("button", name="Edit")).to_have_count(0)
    [entry] = ask("kb")["entries"]
    seen = ask("kb/entry", entry=entry["id"])["seen"]
    assert "read-only" in ask("kb/save", 400, entry=entry["id"], seen=seen, text="Mine")["error"]
    assert "its owner keeps it" in ask("forget", session=sent[1].id)["notes"][0]
    assert rules.select(memory.store) == []
    tab.press("Confirm")
    expect(page.get_by_text("Nothing to review")).to_be_visible()
    assert [(r.status, r.author) for r in rules.select(memory.store)] == [("active", "reviewer")]


def test_health_shows_what_waits_for_the_service(tab, machine, memory, repo, service):
    machine.run("login", service.url, "--key", service.create_key("dev"), env=ALONE)
    memory.take(Claude(machine.home, repo).turn("Work"))
    queue = tab.open("health").locator(".figure", has_text="Queue")
    expect(queue).to_contain_text(f"{outbox.count_by_state(memory.store)['pending']} waiting")
    machine.run("sync", env=ALONE)
    tab.open("health")
    expect(queue).to_contain_text(re.compile("All sent.*Last pull: just now"))


def test_forget_says_what_goes_and_waits_for_a_yes(tab, machine, memory, repo):
    memory.take(work := Claude(machine.home, repo).turn("Plan the zyxmerger"))
    memory.take(story.subagent(work, "Read the zyxmerger files", "Done."))
    memory.take(other := Codex(machine.home, repo).turn("Log in with zyxpassword"))
    page = tab.open(f"session/{work.id}")
    tab.press("Forget")
    expect(page.get_by_role("dialog", name="Forget 2 sessions?")).to_contain_text(
        "Read the zyxmerger"
    )
    page.keyboard.press("Enter")  # on Cancel
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert memory.session(work.id)
    tab.press("Forget")
    tab.press("Forget for good")
    expect(page.locator("a.hit")).to_have_count(1)
    tab.open("forget").get_by_label("The exact text").fill("zyxpassword")
    page.get_by_role("button", name="See what would go").last.click()
    tab.press("Forget for good")
    expect(page.get_by_text("Forgot that text in 1 session.")).to_be_visible()
    assert machine.traces("zyxmerger") == machine.traces("zyxpassword") == [] and memory.session(
        other.id
    )


def test_the_theme_is_kept_and_a_page_without_the_token_is_locked(tab, dashboard):
    page = tab.page
    assert "token" not in page.url and page.context.cookies() == []
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    tab.press("Use the dark theme")
    page.reload()
    expect(page.locator("body")).not_to_have_css("background-color", light)
    expect(tab.open("session/unknown").get_by_role("alert")).to_contain_text("There is no session")
    dashboard.keys.token = "that of another run"
    expect(tab.open("overview").get_by_text("This page is locked")).to_be_visible()
    tab.expected += ["400", "401"]


def test_forget_offers_other_letter_cases_and_the_rest_of_a_project(tab, machine, memory, repo):
    memory.take(work := Claude(machine.home, repo).prompt("Mark likes Markdown, says MARK"))
    project = memory.session(work.id).project
    machine.run("kb", "add", "steps.md", stdin="The quokka steps", cwd=repo)
    page = tab.open("forget")
    page.get_by_label("The exact text").fill("Mark")
    page.get_by_role("button", name="See what would go").last.click()
    expect(page.get_by_role("list", name="Excerpts")).to_contain_text("Mark likes Markdown")
    page.get_by_label("Forget the other letter cases too: MARK (1)").uncheck()
    tab.press("Forget for good")
    expect(page.get_by_text("Forgot that text in 1 session.")).to_be_visible()
    assert machine.stored() == ["[REDACTED:forgotten] likes Markdown, says MARK"]
    page.reload()
    page.locator("form select").select_option(project)
    page.get_by_label("Also the project's rules").check()
    page.get_by_role("button", name="See what would go").first.click()
    expect(page.get_by_role("dialog")).to_contain_text("steps.md")
    tab.press("Forget for good")
    expect(page.get_by_text("Forgot 1 session and 1 entry")).to_be_visible()
    assert machine.traces("quokka") == []
