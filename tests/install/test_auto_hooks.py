"""The hooks that the MCP server installs for someone who never ran `init`."""

import json

import pytest

from recalletta.install import auto_hooks
from recalletta.store import meta
from recalletta.store.database import Store
from tests.install.settings import CLAUDE, CODEX_HOOKS
from tests.support.machine import git

SERVERS = {"mcpServers": {"memory": {"command": "uvx", "args": ["recalletta-mcp"]}}}
PERSONAL = ".claude/settings.local.json"


def start_server(folder, caller="claude", **variables):
    return auto_hooks.ensure_hooks(caller, str(folder), variables)


def hooked(user):
    """The files in HOME that have our hooks."""
    contents = user.files().items()
    return {name for name, (_, content) in contents if b"recalletta-hook" in _bytes(content)}


def _bytes(content):
    return content if isinstance(content, bytes) else b""


def register_locally(user, *projects):
    user.write(".claude.json", {"projects": {str(project): SERVERS for project in projects}})


def notes(user):
    return " ".join(note["problem"] for note in user.json("doctor", code=1)["notes"])


def test_a_registration_for_the_user_gives_hooks_once_and_never_after_an_uninstall(user):
    user.write(".claude.json", SERVERS)
    before = user.files()
    assert str(user.home / CLAUDE) in start_server(user.home)
    assert hooked(user) == {CLAUDE}
    assert start_server(user.home) is None
    assert "MCP server installed hooks" in notes(user)

    user.run("install-hooks", "--yes", "--uninstall")
    assert start_server(user.home) is None
    assert user.files() == before


@pytest.mark.parametrize("scope", ["local", "project", "a folder above"])
@pytest.mark.parametrize("start", ["root", "subfolder", "worktree"])
def test_a_registration_for_a_project_gives_hooks_there_alone(user, machine, scope, start):
    shop = machine.repository()
    if scope == "local":
        register_locally(user, shop)
    else:
        user.write("src/shop/.mcp.json" if scope == "project" else ".mcp.json", SERVERS)
    (shop / "api").mkdir()
    git(shop, "add", ".")
    git(shop, "commit", "-qm", "Register", "--allow-empty")
    git(shop, "worktree", "add", "-q", tree := user.home / "tree")

    start_server({"root": shop, "subfolder": shop / "api", "worktree": tree}[start])
    assert hooked(user) == {f"src/shop/{PERSONAL}"}
    assert git(shop, "status", "--porcelain") == ""
    with Store() as store:
        assert (meta.Key("hooked", None).get(store), meta.Key("watched", None).get(store)) == (
            None,
            None,
        )


def test_a_registration_for_part_of_a_repository_gives_hooks_to_that_part(user, machine):
    shop = machine.repository()
    part = user.write("src/shop/[api]/.mcp.json", SERVERS).parent
    start_server(part)
    assert hooked(user) == {f"src/shop/[api]/{PERSONAL}"}
    assert git(shop, "status", "--porcelain", "-uall") == "?? [api]/.mcp.json"


def test_each_registered_project_gets_hooks_and_one_uninstall_removes_them_all(user, machine):
    shop, blog, other = map(machine.repository, ("shop", "blog", "other"))
    register_locally(user, shop, blog)
    for project in (shop, other, blog):
        start_server(project)
    assert hooked(user) == {f"src/shop/{PERSONAL}", f"src/blog/{PERSONAL}"}

    user.run("install-hooks", "--yes", "--uninstall")
    start_server(shop)
    assert hooked(user) == set()


def test_doctor_fix_does_not_spread_one_projects_hooks(user, machine):
    register_locally(user, shop := machine.repository())
    start_server(shop)
    faults = user.json("doctor", "--fix", code=1)["faults"]
    assert hooked(user) == {f"src/shop/{PERSONAL}"}
    assert {f["fix"] for f in faults if CODEX_HOOKS in f["problem"]} == {"recalletta init"}


def test_an_unknown_scope_gives_no_hooks_and_doctor_says_so_until_init(user, machine):
    register_locally(user, machine.repository("other"))
    assert "installed no hooks" in start_server(machine.repository())
    assert hooked(user) == set()
    assert "not known which projects" in notes(user)
    user.init()
    assert not auto_hooks.get_problem()


@pytest.mark.parametrize("kind", ["tracked", "linked"])
def test_hooks_never_go_into_a_file_that_is_committed(user, machine, kind):
    register_locally(user, shop := machine.repository())
    if kind == "tracked":
        user.write(f"src/shop/{PERSONAL}", {})
    else:
        user.write("src/shop/.claude/settings.json", {})
        (shop / PERSONAL).symlink_to("settings.json")
    git(shop, "add", ".")
    start_server(shop)
    assert hooked(user) == set()
    assert "was left alone" in notes(user)


def test_only_the_profile_that_has_the_registration_gets_hooks(user):
    work = user.write(".claude-work/.claude.json", SERVERS).parent
    start_server(user.home, CLAUDE_CONFIG_DIR=str(work))
    assert hooked(user) == {".claude-work/settings.json"}


def test_another_agents_server_installs_nothing(user):
    user.write(".claude.json", SERVERS)
    assert start_server(user.home, caller="codex") is None and hooked(user) == set()


def test_nothing_is_installed_without_claude_or_into_a_broken_file(user):
    (user.home / ".claude").rmdir()
    before = user.files()
    assert start_server(user.home, caller=None) is None and user.files() == before
    user.write(".claude.json", json.dumps(SERVERS))
    path = user.write(CLAUDE, "{")
    assert "not valid JSON" in start_server(user.home) and path.read_text() == "{"
