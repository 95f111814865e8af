"""What each page takes for granted before its first command."""

from tests.support import hooks
from tests.support.machine import Machine
from tests.support.transcripts import Claude, Codex

ALONE = {"RECALLETTA_NO_DAEMON": "1"}


def everyday(reader):
    reader.work()


def readme(reader):
    repository = reader.repository
    (reader.machine.home / "bin/codex").unlink()  # its hooks would wait for approval
    repository.git("remote", "remove", "origin")
    repository.write("auth.py", "\n" * 41 + "LIFETIME = 300\n")
    repository.git("add", "auth.py")
    repository.git("commit", "--amend", "-m", "Add the auth module")
    reader.session = repository.session(
        "Users of the auth module are logged out after five minutes. Find out why and fix it."
    )
    reader.session.write("auth.py", "\n" * 41 + "LIFETIME = 300 * 60\n").reply(
        "The token's lifetime was in minutes but was read as seconds. auth.py now converts it."
    )
    hooks.fire(reader.machine, reader.session, "start", env=ALONE, source="startup")
    reader.service.create_key("bob")


def getting_started(reader):
    (reader.machine.home / "bin/codex").unlink()  # its hooks would wait for approval
    reader.repository.session("Fix the flaky checkout test").reply("It now waits for the cart.")


def messages(reader):
    home, root = reader.machine.home, reader.repository.root
    other = Codex(home, root).prompt("Rename the orders API")
    reader.session = Claude(home, root).turn("Add retries to the payment client")
    reader.run("import")
    hooks.fire(reader.machine, other, "prompt", env=ALONE, prompt="Rename the orders API")
    hooks.fire(reader.machine, reader.session, "turn-end", env=ALONE)


def privacy(reader):
    old = Claude(reader.machine.home, reader.repository.root, at="2020-01-01T00:00:00Z")
    old.turn("Set up the shop")
    Claude(reader.machine.home, reader.repository.root).turn("The door opens to walrus-sesame")
    reader.secret = "walrus-sesame"
    reader.work()


def logged_in(reader):
    reader.work()
    reader.machine.log_in_at(reader.service.url, reader.secret)


def team(reader):
    """A second machine of a user who has a teammate, and whose first machine did the work."""
    first = Machine(reader.machine.home.parent / "first")
    shop = first.repository()
    for prompt in ("Add the tax to each price", "Fix the flaky checkout test"):
        Claude(first.home, shop).turn(prompt)
    first.run("import")
    first.log_in_at(reader.service.url, reader.secret)
    for number, rule in enumerate(["Use pnpm, not npm", "Never push to main"]):
        first.run("correct", rule, cwd=shop)
        first.run("kb", "add", f"note-{number}", "Push a tag, then wait for the canary.", cwd=shop)
    reader.service.create_key("bob")
    carol = Machine(reader.machine.home.parent / "carol")
    api = carol.repository("api")
    carol.log_in(reader.service, "carol")
    carol.run("project", "share", "dev", cwd=api)
    first.run("project", "accept", "carol")
    first.run("sync")


def chat_file(reader):
    reader.repository.write(
        "chat.txt", "user: Why is tax doubled?\nassistant: It is added twice.\n"
    )


SCENES = {
    "README.md": readme,
    "agents.md": chat_file,
    "assistants.md": logged_in,
    "getting-started.md": getting_started,
    "messages.md": messages,
    "privacy.md": privacy,
    "sync.md": team,
}
