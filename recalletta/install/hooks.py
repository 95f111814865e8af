"""Our hooks among the others in one profile, or the plugin or notifier that stands in for them."""

from collections.abc import Iterator

from recalletta.agents.base import Agent
from recalletta.agents.settings import Hook, Place, Plugin, Profile, Table
from recalletta.config import Config
from recalletta.install import bundled_files, commands
from recalletta.install.edits import Edits
from recalletta.model import Json

# The hook ends itself within 2 s. At the end of a session, agents grant 3 s at most.
_SECONDS, _END_SECONDS = 5, 3
_WAITER_SECONDS = 86400  # at its timeout it is killed, and an idle session starts no other
_NOTIFY = "--notify"

_Role = tuple[str, bool]  # an event, and whether this is its waiter


def install(edits: Edits, agent: Agent, profile: Profile, config: Config) -> None:
    table, command = profile.hooks, commands.hook(agent.name)
    if isinstance(table, Plugin):
        bundled_files.install_plugin(edits, table, command, config.messages_enabled)
    elif profile.notifier and profile.lacks_hooks(config):
        _remove(edits, profile, table, ours(edits, profile))
        file, keys = edits.open(profile.notifier), profile.notifier.keys
        file.put(keys, [*command, _NOTIFY, *_earlier(file.expect(keys, list))])
    elif _borrows(edits, profile):  # its own would report each event again
        _remove(edits, profile, table, ours(edits, profile))
    else:
        if profile.switch and profile.needs_switch():
            place, members = profile.switch.place, profile.switch.members
            if all(edits.read(place.at(key)) is None for key in members):
                edits.add(profile.switch)
        _put(edits, profile, table, _handlers(agent, profile, config))
        _restore_notifier(edits, profile)


def regroup(edits: Edits, profile: Profile) -> None:
    """Put braces around those of our commands that need them, and change nothing else."""
    if profile.groups_command and isinstance(table := profile.hooks, Place):
        for hook in ours(edits, profile):
            keys = _place(table, hook).at("command").keys
            edits.open(table).put(keys, commands.grouped(hook.handler["command"]))


def uninstall(edits: Edits, profile: Profile) -> None:
    table = profile.hooks
    if isinstance(table, Plugin):
        return bundled_files.remove(edits, table.path)
    edits.open(table)
    found = ours(edits, profile)
    _remove(edits, profile, table, found)
    _restore_notifier(edits, profile)
    if found and profile.switch and not _has_new_hooks(edits, profile, table):
        original = edits.original(profile.switch.place)
        for place in map(profile.switch.place.at, profile.switch.members):
            # With no backup to tell, a switch in a hooks file that has no hooks serves nobody.
            is_ours = original.get(place.keys) is None if original else place.path == table.path
            if is_ours:
                edits.drop(place)
    return None


def kind(edits: Edits, profile: Profile) -> str | None:
    """How the agent reports to us."""
    if isinstance(profile.hooks, Plugin):
        return "plugin" if bundled_files.has_plugin(edits, profile.hooks) else None
    if ours(edits, profile):
        return "hooks"
    if _borrows(edits, profile):
        return "borrowed"
    return "notify" if _has_notifier(edits, profile) else None


def ours(edits: Edits, profile: Profile) -> list[Hook]:
    hooks = () if isinstance(profile.hooks, Plugin) else _all(edits, profile, profile.hooks)
    return [hook for hook in hooks if commands.is_hook(hook.handler.get("command"))]


def _has_notifier(edits: Edits, profile: Profile) -> bool:
    command = profile.notifier and edits.read(profile.notifier)
    return isinstance(command, list) and _earlier(command) != command


def approvals(edits: Edits, profile: Profile) -> list[Table]:
    return list(filter(None, map(profile.approval, ours(edits, profile))))


def trust(edits: Edits, profile: Profile) -> None:
    """A project's file may come from a stranger, so what was added to a hook there is not approved."""
    for hook in ours(edits, profile):
        prefix = commands.assignments(hook.handler["command"])
        has_additions = prefix or hook.handler.keys() - {"type", "command", "timeout"}
        if (approval := profile.approval(hook)) and not (profile.project and has_additions):
            edits.add(approval)


def _handlers(agent: Agent, profile: Profile, config: Config) -> dict[_Role, Json]:
    def handler(event: str, seconds: int, *flags: str) -> Json:
        named = ["--event", event] if agent.hooks.names_event_in_command else []
        command = commands.for_shell([*commands.hook(agent.name), *named, *flags])
        timeout = seconds * profile.timeout_unit
        return {**profile.handler_members, "command": command, "timeout": timeout}

    wanted = {
        (event, False): handler(event, _END_SECONDS if meaning == "end" else _SECONDS)
        for event, meaning in agent.hooks.events.items()
    }
    for event in agent.waking.waiter_events if config.messages_enabled else ():
        waiter = handler(event, _WAITER_SECONDS, commands.WAIT)
        wanted[event, True] = {**waiter, **profile.waiter_members}
    return wanted


def _put(edits: Edits, profile: Profile, table: Place, wanted: dict[_Role, Json]) -> None:
    """Leave one hook of ours in each role, with whatever the user has added to it."""
    file = edits.open(table)
    kept = {_role(hook): hook for hook in reversed(ours(edits, profile)) if _role(hook) in wanted}
    _remove(edits, profile, table, [h for h in ours(edits, profile) if h not in kept.values()])
    present = {_role(hook): hook for hook in ours(edits, profile)}
    extended = set(map(_role, _starting_ours(edits, profile, table)))
    for role, handler in wanted.items():
        if old := present.get(role):
            command = commands.assignments(old.handler["command"]) + handler["command"]
            file.put(_place(table, old).keys, handler | old.handler | _command(profile, command))
        elif role not in extended:  # last, because an approval goes by position
            keys = table.at(role[0]).keys
            new = handler | _command(profile, handler["command"])
            item = {"hooks": [new]} if profile.groups_hooks else new
            file.put((*keys, len(file.expect(keys, list))), item)


def _command(profile: Profile, command: str) -> Json:
    return {"command": commands.grouped(command) if profile.groups_command else command}


def _role(hook: Hook) -> _Role:
    return hook.event, commands.waits(hook.handler["command"])


def _place(table: Place, hook: Hook) -> Place:
    item = table.at(hook.event, hook.group)
    return item if hook.index is None else item.at("hooks", hook.index)


def _borrows(edits: Edits, profile: Profile) -> bool:
    return bool(profile.borrowed and _starting_ours(edits, profile, profile.borrowed))


def _starting_ours(edits: Edits, profile: Profile, table: Place) -> list[Hook]:
    hooks = _all(edits, profile, table)
    return [hook for hook in hooks if commands.starts_hook(hook.handler.get("command"))]


def _has_new_hooks(edits: Edits, profile: Profile, table: Place) -> bool:
    """Whether hooks have come since our first edit, which may rely on the switch that we set."""
    original = edits.original(table)
    is_as_it_was = original and original.get(table.keys) == edits.read(table)
    return not is_as_it_was and any(_all(edits, profile, table))


def _all(edits: Edits, profile: Profile, table: Place) -> Iterator[Hook]:
    events = edits.read(table)
    for event, items in events.items() if isinstance(events, dict) else ():
        for number, item in enumerate(items if isinstance(items, list) else ()):
            if not isinstance(item, dict):
                continue
            if not profile.groups_hooks:
                yield Hook(event, number, None, item)
            elif isinstance(item.get("hooks"), list):
                for index, handler in enumerate(item["hooks"]):
                    if isinstance(handler, dict):
                        yield Hook(event, number, index, handler, item.get("matcher"))


def _remove(edits: Edits, profile: Profile, table: Place, hooks: list[Hook]) -> None:
    """The hooks behind these move up, and their approvals move with them."""
    others = [hook for hook in _all(edits, profile, table) if hook not in hooks]
    for hook in reversed(hooks):
        item = table.at(hook.event, hook.group)
        is_alone = hook.index is None or len(edits.read(item.at("hooks"))) == 1
        edits.drop(item if is_alone else _place(table, hook))
        if (approval := profile.approval(hook)) and edits.read(approval.place):
            edits.remove(approval)
    for was, now in zip(others, list(_all(edits, profile, table)), strict=True):
        old, new = profile.approval(was), profile.approval(now)
        if old and new and old.place != new.place and (state := edits.read(old.place)):
            edits.drop(new.place)
            edits.open(new.place).put(new.place.keys, state)
            edits.drop(old.place)


def _earlier(command: list[object]) -> list[object]:
    """The user's own notifier, which ours runs in turn."""
    if not (command and commands.is_program(command[0], commands.HOOK)):
        return command
    return command[command.index(_NOTIFY) + 1 :] if _NOTIFY in command else []


def _restore_notifier(edits: Edits, profile: Profile) -> None:
    if (place := profile.notifier) and _has_notifier(edits, profile):
        earlier, original = _earlier(edits.read(place)), edits.original(place)
        if earlier or (original and original.get(place.keys) == []):
            edits.open(place).put(place.keys, earlier)
        else:
            edits.drop(place)
