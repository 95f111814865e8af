"""Our hooks among the others in one profile, and the notifier where there are no hooks."""

from collections.abc import Iterator

from recalletta.agents.base import Agent
from recalletta.agents.settings import Hook, Profile, Table
from recalletta.config import Config
from recalletta.install import commands
from recalletta.install.edits import Edits

# The hook ends itself within 2 s. At the end of a session, agents grant 3 s at most.
_SECONDS, _END_SECONDS = 5, 3
_NOTIFY = "--notify"


def install(edits: Edits, agent: Agent, profile: Profile, config: Config) -> None:
    if profile.notifier and profile.lacks_hooks(config):
        _remove(edits, profile, ours(edits, profile))
        file, keys = edits.open(profile.notifier), profile.notifier.keys
        earlier = _earlier(file.expect(keys, list))
        return file.put(keys, [*commands.hook(agent.name), _NOTIFY, *earlier])

    file = edits.open(profile.hooks)
    kept: dict[str, Hook] = {}
    for hook in ours(edits, profile):
        if hook.event in agent.hook_events:
            kept.setdefault(hook.event, hook)
    _remove(edits, profile, [hook for hook in ours(edits, profile) if hook not in kept.values()])
    present = {hook.event: hook for hook in ours(edits, profile)}
    command = commands.for_shell(commands.hook(agent.name))
    extended = {
        hook.event
        for hook in _all(edits, profile)
        if commands.starts_hook(hook.handler.get("command"))
    }
    for event, kind in agent.hook_events.items():
        timeout = (_END_SECONDS if kind == "end" else _SECONDS) * profile.timeout_unit
        handler = {"type": "command", "command": command, "timeout": timeout}
        keys = profile.hooks.at(event).keys
        if old := present.get(event):
            prefix = commands.assignments(old.handler["command"])
            handler |= old.handler | {"command": prefix + command}
            file.put((*keys, old.group, "hooks", old.index), handler)
        elif event not in extended:  # last, because an approval goes by position
            file.put((*keys, len(file.expect(keys, list))), {"hooks": [handler]})
    _restore_notifier(edits, profile)
    if profile.switch and profile.needs_switch():
        place, members = profile.switch.place, profile.switch.members
        if all(edits.read(place.at(key)) is None for key in members):
            edits.add(profile.switch)
    return None


def uninstall(edits: Edits, profile: Profile) -> None:
    edits.open(profile.hooks)
    found = ours(edits, profile)
    _remove(edits, profile, found)
    _restore_notifier(edits, profile)
    if found and profile.switch:
        original = edits.original(profile.switch.place)
        for place in map(profile.switch.place.at, profile.switch.members):
            if original and original.get(place.keys) is None:
                edits.drop(place)


def ours(edits: Edits, profile: Profile) -> list[Hook]:
    return [hook for hook in _all(edits, profile) if commands.is_hook(hook.handler.get("command"))]


def has_notifier(edits: Edits, profile: Profile) -> bool:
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


def _all(edits: Edits, profile: Profile) -> Iterator[Hook]:
    events = edits.read(profile.hooks)
    for event, groups in events.items() if isinstance(events, dict) else ():
        for number, group in enumerate(groups if isinstance(groups, list) else ()):
            handlers = group.get("hooks") if isinstance(group, dict) else None
            for index, handler in enumerate(handlers if isinstance(handlers, list) else ()):
                if isinstance(handler, dict):
                    yield Hook(event, number, index, handler, group.get("matcher"))


def _remove(edits: Edits, profile: Profile, hooks: list[Hook]) -> None:
    """The hooks behind these move up, and their approvals move with them."""
    others = [hook for hook in _all(edits, profile) if hook not in hooks]
    for hook in reversed(hooks):
        group = profile.hooks.at(hook.event, hook.group)
        is_alone = len(edits.read(group.at("hooks"))) == 1
        edits.drop(group if is_alone else group.at("hooks", hook.index))
        if (approval := profile.approval(hook)) and edits.read(approval.place):
            edits.remove(approval)
    for was, now in zip(others, list(_all(edits, profile)), strict=True):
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
    if (place := profile.notifier) and has_notifier(edits, profile):
        earlier, original = _earlier(edits.read(place)), edits.original(place)
        if earlier or (original and original.get(place.keys) == []):
            edits.open(place).put(place.keys, earlier)
        else:
            edits.drop(place)
