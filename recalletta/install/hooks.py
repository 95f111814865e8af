"""Adds and removes our hooks in one profile's settings, or the plugin or notifier that replaces them."""

from collections.abc import Iterator, Mapping

from recalletta.agents.base import Agent
from recalletta.agents.hooks import HookKind
from recalletta.agents.settings import InstalledHook, Plugin, Profile, SettingPath, TableSetting
from recalletta.config import Config
from recalletta.install import bundled_files, command_lines
from recalletta.install.edits import Edits
from recalletta.model import Json

# The hook ends itself within 2 s. At the end of a session, agents grant 3 s at most.
_TIMEOUT_SECONDS, _END_TIMEOUT_SECONDS = 5, 3
_WAITER_SECONDS = 86400  # at its timeout it is killed, and an idle session starts no other
_NOTIFY = "--notify"

_Slot = tuple[str, bool]  # an event, and whether this is its waiter


def install(
    edits: Edits, agent: Agent, profile: Profile, config: Config, is_repair: bool = False
) -> None:
    """Plan the edits that make an agent report to us: by hooks, a plugin or, if it is too old, a
    notifier.

    Hooks also get the setting that turns them on, where needed. Hooks and a notifier of ours
    replace each other, and the user's own notifier still runs. An agent that already runs our hooks
    from another agent's settings loses its own. A repair leaves a command that only lacks the
    shortcut, since it works and may have been approved.
    """
    table = profile.hooks
    command = command_lines.hook_command(agent.name)
    if isinstance(table, Plugin):
        bundled_files.install_plugin(edits, table, command, config)
    elif profile.notifier and profile.lacks_hooks(config):
        _remove_hooks(edits, profile, table, list_our_hooks(edits, profile))
        file, keys = edits.open(profile.notifier), profile.notifier.keys
        theirs = _extract_user_notifier(file.get_container(keys, list))
        file.put(keys, [*command_lines.remove_shortcut(command), _NOTIFY, *theirs])  # nobody waits
    elif _has_borrowed_hooks(edits, profile):  # hooks of its own would report each event twice
        _remove_hooks(edits, profile, table, list_our_hooks(edits, profile))
    else:
        if profile.switch and profile.needs_switch():
            place, members = profile.switch.place, profile.switch.members
            if all(edits.read(place.at(key)) is None for key in members):
                edits.add(profile.switch)
        wanted = _build_handlers(agent, profile, config)
        _write_handlers(edits, profile, table, wanted, agent.hooks.matchers, is_repair)
        _restore_notifier(edits, profile)


def mend_commands(edits: Edits, profile: Profile) -> None:
    """Plan to rewrite only those of our hook commands that cannot work.

    They lack the braces that the profile needs, or their shortcut's Python is gone.
    """
    if isinstance(table := profile.hooks, SettingPath):
        for hook in list_our_hooks(edits, profile):
            alive = command_lines.drop_dead_shortcut(hook.handler["command"])
            if (command := _command_member(profile, alive)["command"]) != hook.handler["command"]:
                edits.open(table).put(_locate_hook(table, hook).at("command").keys, command)


def lacks_shortcut(edits: Edits, agent: Agent, profile: Profile) -> bool:
    """Return whether `init` would make one of a profile's hook commands quicker."""
    wanted = command_lines.hook_command(agent.name)
    return command_lines.remove_shortcut(wanted) != wanted and not all(
        command_lines.has_shortcut(hook.handler["command"])
        for hook in list_our_hooks(edits, profile)
    )


def loses_approval(edits: Edits, profile: Profile) -> bool:
    """Return whether the planned edits change a hook that the user has approved."""
    before = Edits()
    held = {each.place for each in list_approvals(before, profile) if before.has(each)}
    return any(a.place in held and not edits.has(a) for a in list_approvals(edits, profile))


def uninstall(edits: Edits, profile: Profile) -> None:
    """Plan to remove our hooks and their approvals, our unedited plugin, or our notifier.

    The user's own notifier is put back. The setting that turns hooks on is removed if we set it and
    no new hooks need it.
    """
    table = profile.hooks
    if isinstance(table, Plugin):
        return bundled_files.remove_unless_edited(edits, table.path)
    edits.open(table)
    found = list_our_hooks(edits, profile)
    _remove_hooks(edits, profile, table, found)
    _restore_notifier(edits, profile)
    if found and profile.switch and not _has_new_hooks(edits, profile, table):
        original = edits.read_original(profile.switch.place)
        for place in map(profile.switch.place.at, profile.switch.members):
            # Without a backup, remove only a switch in the hooks file, which has no hooks left.
            is_ours = original.get(place.keys) is None if original else place.path == table.path
            if is_ours:
                edits.remove_value(place)
    return None


def detect_kind(edits: Edits, profile: Profile) -> str | None:
    """Return how the agent reports to us: "plugin", "hooks", "borrowed", "notify", or None."""
    if isinstance(profile.hooks, Plugin):
        return "plugin" if bundled_files.has_plugin(edits, profile.hooks) else None
    if list_our_hooks(edits, profile):
        return "hooks"
    if _has_borrowed_hooks(edits, profile):
        return "borrowed"
    return "notify" if _has_our_notifier(edits, profile) else None


def list_our_hooks(edits: Edits, profile: Profile) -> list[InstalledHook]:
    """Return the hooks in a profile whose command is our hook and nothing else."""
    hooks = () if isinstance(profile.hooks, Plugin) else _iter_hooks(edits, profile, profile.hooks)
    return [hook for hook in hooks if command_lines.is_only_our_hook(hook.handler.get("command"))]


def _has_our_notifier(edits: Edits, profile: Profile) -> bool:
    """Return whether the profile's `notify` command is our hook."""
    command = profile.notifier and edits.read(profile.notifier)
    return isinstance(command, list) and _extract_user_notifier(command) != command


def list_approvals(edits: Edits, profile: Profile) -> list[TableSetting]:
    """Return the settings that would record the user's approval of each of our hooks."""
    return list(filter(None, map(profile.build_approval, list_our_hooks(edits, profile))))


def approve(edits: Edits, profile: Profile) -> None:
    """Plan to record the approval of our hooks, for an agent that asks for it.

    A project's file may come from a stranger, so a hook there with added variables or keys is not
    approved.
    """
    for hook in list_our_hooks(edits, profile):
        prefix = command_lines.get_assignments(hook.handler["command"])
        has_additions = prefix or hook.handler.keys() - {"type", "command", "timeout"}
        if (approval := profile.build_approval(hook)) and not (profile.project and has_additions):
            edits.add(approval)


def list_missing_events(edits: Edits, agent: Agent, profile: Profile, config: Config) -> list[str]:
    """Return the events that lack our hook, in a profile that has it for some others."""
    if isinstance(profile.hooks, Plugin):
        return []
    present = {hook.event for hook in _list_starting_with_ours(edits, profile, profile.hooks)}
    return [event for event in _select_events(agent, config) if present and event not in present]


def _select_events(agent: Agent, config: Config) -> dict[str, HookKind]:
    """Return the agent's events that need our hook. With hints off, no tool call starts it."""
    events = agent.hooks.events.items()
    return {event: kind for event, kind in events if kind != "tool" or config.hook_tool_hints}


def _build_handlers(agent: Agent, profile: Profile, config: Config) -> dict[_Slot, Json]:
    """Return the hook entries that an agent should have, by event and whether each is the waiter."""

    def handler(event: str, seconds: int, *flags: str) -> Json:
        """Return the settings entry that runs our hook for one event."""
        named = ["--event", event] if agent.hooks.names_event_in_command else []
        command = command_lines.format_for_shell(
            [*command_lines.hook_command(agent.name), *named, *flags]
        )
        timeout = seconds * profile.timeout_unit
        return {**profile.handler_members, "command": command, "timeout": timeout}

    wanted = {
        (event, False): handler(
            event, _END_TIMEOUT_SECONDS if meaning == "end" else _TIMEOUT_SECONDS
        )
        for event, meaning in _select_events(agent, config).items()
    }
    if config.messages_enabled:
        for event in agent.waking.waiter_events:
            waiter = handler(event, _WAITER_SECONDS, command_lines.WAIT_FLAG)
            wanted[event, True] = {**waiter, **profile.waiter_members}
    return wanted


def _write_handlers(
    edits: Edits,
    profile: Profile,
    table: SettingPath,
    wanted: dict[_Slot, Json],
    matchers: Mapping[str, str],
    is_repair: bool,
) -> None:
    """Plan to leave exactly one hook of ours for each `wanted` event or waiter, and to remove our
    others.

    An existing hook gets the new command, and keeps the user's added variables and keys, and its
    matcher. A new one gets its event's entry in `matchers`. None is added where the user has
    extended our command.
    """
    file = edits.open(table)
    first_in_slot = {
        _get_slot(hook): hook
        for hook in reversed(list_our_hooks(edits, profile))
        if _get_slot(hook) in wanted
    }
    _remove_hooks(
        edits,
        profile,
        table,
        [h for h in list_our_hooks(edits, profile) if h not in first_in_slot.values()],
    )
    present = {_get_slot(hook): hook for hook in list_our_hooks(edits, profile)}
    extended = set(map(_get_slot, _list_starting_with_ours(edits, profile, table)))
    for slot, handler in wanted.items():
        if old := present.get(slot):
            command = old.handler["command"]
            if not (
                is_repair and command_lines.is_same_without_shortcut(command, handler["command"])
            ):
                command = command_lines.get_assignments(command) + handler["command"]
            file.put(
                _locate_hook(table, old).keys,
                handler | old.handler | _command_member(profile, command),
            )
        elif slot not in extended:  # append, because approvals go by position
            keys = table.at(slot[0]).keys
            new = handler | _command_member(profile, handler["command"])
            matcher = {"matcher": matchers[slot[0]]} if slot[0] in matchers else {}
            item = {**matcher, "hooks": [new]} if profile.groups_hooks else new
            file.put((*keys, len(file.get_container(keys, list))), item)


def _command_member(profile: Profile, command: str) -> Json:
    """Return a handler's `command` member, in braces if the profile needs them."""
    return {"command": command_lines.add_braces(command) if profile.groups_command else command}


def _get_slot(hook: InstalledHook) -> _Slot:
    """Return the event of one of our hooks, and whether that hook is the waiter for mail."""
    return hook.event, command_lines.is_waiter(hook.handler["command"])


def _locate_hook(table: SettingPath, hook: InstalledHook) -> SettingPath:
    """Return the address of a hook's handler in the table of events."""
    item = table.at(hook.event, hook.group)
    return item if hook.index is None else item.at("hooks", hook.index)


def _has_borrowed_hooks(edits: Edits, profile: Profile) -> bool:
    """Return whether the agent already runs our hooks from another agent's settings."""
    return bool(profile.borrowed and _list_starting_with_ours(edits, profile, profile.borrowed))


def _list_starting_with_ours(
    edits: Edits, profile: Profile, table: SettingPath
) -> list[InstalledHook]:
    """Return the hooks whose command begins with ours, including those that the user has extended."""
    hooks = _iter_hooks(edits, profile, table)
    return [
        hook for hook in hooks if command_lines.starts_with_our_hook(hook.handler.get("command"))
    ]


def _has_new_hooks(edits: Edits, profile: Profile, table: SettingPath) -> bool:
    """Return whether the table of events has any hook, and differs from before our first edit.

    The setting that turns hooks on may then still be needed.
    """
    original = edits.read_original(table)
    is_as_it_was = original and original.get(table.keys) == edits.read(table)
    return not is_as_it_was and any(_iter_hooks(edits, profile, table))


def _iter_hooks(edits: Edits, profile: Profile, table: SettingPath) -> Iterator[InstalledHook]:
    """Yield every hook in a table of events, ours or not, skipping malformed entries."""
    events = edits.read(table)
    if not isinstance(events, dict):
        return
    for event, items in events.items():
        for number, item in enumerate(items if isinstance(items, list) else ()):
            if not isinstance(item, dict):
                continue
            if not profile.groups_hooks:
                yield InstalledHook(event, number, None, item)
            elif isinstance(item.get("hooks"), list):
                for index, handler in enumerate(item["hooks"]):
                    if isinstance(handler, dict):
                        yield InstalledHook(event, number, index, handler, item.get("matcher"))


def _remove_hooks(
    edits: Edits, profile: Profile, table: SettingPath, hooks: list[InstalledHook]
) -> None:
    """Plan to remove hooks and their approvals, and to move the approvals of the hooks that shift up."""
    others = [hook for hook in _iter_hooks(edits, profile, table) if hook not in hooks]
    for hook in reversed(hooks):
        item = table.at(hook.event, hook.group)
        is_alone = hook.index is None or len(edits.read(item.at("hooks"))) == 1
        edits.remove_value(item if is_alone else _locate_hook(table, hook))
        if (approval := profile.build_approval(hook)) and edits.read(approval.place):
            edits.remove(approval)
    for was, now in zip(others, list(_iter_hooks(edits, profile, table)), strict=True):
        old, new = profile.build_approval(was), profile.build_approval(now)
        if old and new and old.place != new.place and (state := edits.read(old.place)):
            edits.remove_value(new.place)
            edits.open(new.place).put(new.place.keys, state)
            edits.remove_value(old.place)


def _extract_user_notifier(command: list[object]) -> list[object]:
    """Return the user's own `notify` command: the one that ours wraps, or `command` if it is not ours."""
    if not (command and command_lines.is_program(command[0], command_lines.HOOK_PROGRAM)):
        return command
    return command[command.index(_NOTIFY) + 1 :] if _NOTIFY in command else []


def _restore_notifier(edits: Edits, profile: Profile) -> None:
    """Plan to replace our `notify` command by the user's own, or to remove it if there was none."""
    if (place := profile.notifier) and _has_our_notifier(edits, profile):
        earlier, original = _extract_user_notifier(edits.read(place)), edits.read_original(place)
        if earlier or (original and original.get(place.keys) == []):
            edits.open(place).put(place.keys, earlier)
        else:
            edits.remove_value(place)
