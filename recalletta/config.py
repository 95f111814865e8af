"""Settings: `RECALLETTA_<NAME>` in the environment, then `config.toml`, then the default."""

import difflib
import math
import os
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import Field, dataclass, field, fields
from pathlib import Path
from typing import Any, TypeVar

from recalletta import files, paths
from recalletta.errors import RecallettaError, UsageError
from recalletta.locks import Lock
from recalletta.text import storable

T = TypeVar("T")
Value = bool | int | float | str | tuple[str, ...]

_MOST_BYTES = 2**20
_MOST_KEY_PARTS = 100  # tomllib's time and memory grow with the square of it
_KEY_PART = r"""\.[ \t]*+(?:[\w-]++|"(?>[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_PRIVACY_SECTIONS = ("capture", "redact", "project", "llm", "privacy")
_NEAR_MISS = 0.8  # difflib's ratio
_LOCK_SECONDS = 30
_TRUTH = {
    **dict.fromkeys(("true", "yes", "on", "1"), True),
    **dict.fromkeys(("false", "no", "off", "0"), False),
}


def _setting(default: T, about: str, least: float = 0, most: float = 1e6) -> T:
    return field(default=default, metadata={"about": about, "least": least, "most": most})


def _folders(about: str, *, patterns: bool = False) -> tuple[str, ...]:
    return field(default=(), metadata={"about": about, "folders": True, "patterns": patterns})


def _choice(about: str, *choices: str) -> str:
    return field(default=choices[0], metadata={"about": about, "choices": choices})


@dataclass(frozen=True)
class Config:
    """The field `a_b_c` is `a.b_c` in the file and `RECALLETTA_A_B_C` in the environment.

    Lists are read from the file alone: they guard privacy, so every process must see the same.
    """

    capture_exclude: tuple[str, ...] = _folders("Folders that are never captured", patterns=True)
    capture_only: tuple[str, ...] = _folders(
        "If set, the only folders that are captured", patterns=True
    )
    capture_subagents: bool = _setting(True, "Capture the sessions of subagents")
    capture_unattended: bool = _setting(True, "Capture scripted runs, such as `codex exec`")
    project_roots: tuple[str, ...] = _folders(
        "Folders that are projects of their own, although a parent is a repository"
    )
    redact_patterns: tuple[str, ...] = _setting((), "More secrets to redact, as RE2 patterns")
    redact_local_patterns: tuple[str, ...] = _setting((), "The same, never sent to the service")
    monitor_poll_seconds: float = _setting(2.0, "Time between looks at processes; 0 is never")
    monitor_watch_files: bool = _setting(True, "Capture a transcript as soon as it changes")
    monitor_rescan_seconds: float = _setting(60.0, "Time between rescans; 0 is never")
    start_budget: int = _setting(6000, "Most characters in the start context", 300, 9000)
    hook_inject_context: bool = _setting(True, "Give agents context; capture goes on without")
    hook_inject_prompt: bool = _setting(True, "Give context with prompts, not only at the start")
    hook_resume_hint: bool = _setting(True, "Say when a prompt was worked on before")
    hook_inject_style: str = _choice("How much the context explains itself", "minimal", "verbose")
    embeddings_model: str = _setting("", "The model that `embeddings setup` chose, if any")
    embeddings_disabled: bool = _setting(False, "Search by words alone, and embed nothing")
    surface_pending_confirmations: bool = _setting(False, "Show risky candidate rules at the start")
    llm_capture_disabled: bool = _setting(False, "Find rules in prompts without a model")
    maintenance_enabled: bool = _setting(True, "Run the upkeep that needs no model")
    maintenance_interval_seconds: float = _setting(300.0, "Time between rounds of that upkeep", 1)
    maintenance_retention_days: int = _setting(0, "Remove sessions this old from here; 0 is never")
    maintenance_provider: str = _choice(
        "Who does the tasks that need a model", "none", "openai", "anthropic", "azure"
    )
    maintenance_daily_tokens: int = _setting(200_000, "Most tokens to spend in a day", 0, 1e9)
    maintenance_timeout_seconds: float = _setting(60.0, "Time that a model may take", 0.1, 900)
    maintenance_openai_endpoint: str = _setting("https://api.openai.com/v1", "Any compatible one")
    maintenance_openai_model: str = _setting("gpt-5.4-mini", "The model to ask there")
    maintenance_anthropic_endpoint: str = _setting("https://api.anthropic.com", "Its base URL")
    maintenance_anthropic_model: str = _setting("claude-haiku-5-5", "The model to ask there")
    maintenance_azure_endpoint: str = _setting("", "The address of your Azure OpenAI resource")
    maintenance_azure_deployment: str = _setting("", "The deployment to ask there")
    maintenance_azure_api_version: str = _setting("", "Its API version, if not 2024-10-21")
    dispatcher_enabled: bool = _setting(True, "Send maintenance tasks to the chosen provider")
    dispatcher_interval_seconds: float = _setting(86400.0, "Time between its runs", 1, 1e8)
    dispatcher_max_tasks_per_run: int = _setting(5, "Most tasks in one run", 1)
    messages_enabled: bool = _setting(True, "Pass messages between live sessions")
    daemon_idle_secs: float = _setting(900.0, "Time until an unused daemon exits; 0 is never")
    port: int = _setting(7890, "Where `ui` serves the dashboard; 0 is any free port", 0, 65535)
    codex_hooks_min_version: str = _setting("0.115.0", "An older Codex is set up with `notify`")


SETTINGS: dict[str, Field[Any]] = {f.name.replace("_", ".", 1): f for f in fields(Config)}


def path() -> Path:
    return Path(paths.config_dir(), "config.toml")


def variable(name: str) -> str:
    return "RECALLETTA_" + SETTINGS[name].name.upper()


def is_list(name: str) -> bool:
    return isinstance(SETTINGS[name].default, tuple)


def is_false(text: str) -> bool:
    return _TRUTH.get(text.strip().lower()) is False


def load(environment: Mapping[str, str] = os.environ) -> Config:
    """Read the settings afresh. A file that cannot be understood is an error, never empty."""
    values: dict[str, Any] = {}
    for name, (raw, origin) in origins(environment).items():
        try:
            values[SETTINGS[name].name] = _convert(name, raw)
        except ValueError as error:
            raise _unusable(f"{origin}: {error}") from None
    return Config(**values)


def origins(environment: Mapping[str, str] = os.environ) -> dict[str, tuple[object, str]]:
    """Each setting that is not left at its default: its raw value and where that came from."""
    written = _read()
    for name in written.keys() - SETTINGS.keys():
        _refuse_privacy_typo(name)
    found = {name: (raw, str(path())) for name, raw in written.items() if name in SETTINGS}
    for name in SETTINGS:
        if not is_list(name) and (raw := environment.get(variable(name))):
            found[name] = raw, variable(name)
    return found


def _refuse_privacy_typo(name: str) -> None:
    """Raise if an unknown key may have been meant to keep something private.

    That is any key in a privacy section or a misspelling of one, and a privacy setting's own
    name, or a misspelling of it, in any section.
    """
    guards = [known for known in SETTINGS if known.partition(".")[0] in _PRIVACY_SECTIONS]
    leaves = {known.partition(".")[2]: known for known in guards}
    words = {*re.split(r"[._]", name), name.rpartition(".")[2], name.partition(".")[2]}
    close = [
        c for word in sorted(words) for c in difflib.get_close_matches(word, leaves, 1, _NEAR_MISS)
    ]
    if close or difflib.get_close_matches(name.partition(".")[0], _PRIVACY_SECTIONS, 1, _NEAR_MISS):
        meant = (
            leaves[close[0]]
            if close
            else next(iter(difflib.get_close_matches(name, guards, 1)), "")
        )
        hint = f" Did you mean {meant}?" if meant else ""
        raise _unusable(f"{path()} has {name}, which is no setting but may concern privacy.{hint}")


def unknown_keys() -> list[str]:
    return [name for name in _read() if name not in SETTINGS]


def find(spelling: str) -> str:
    """The name of the setting that someone typed, in any of its forms."""
    name = _normal(spelling)
    if name in SETTINGS:
        return name
    close = difflib.get_close_matches(name, SETTINGS, 1)
    hint = f" Did you mean {close[0]}?" if close else ""
    raise UsageError(f"There is no setting {spelling!r}.{hint}", fix="recalletta config list")


def save(name: str, raw: object) -> Value:
    """Write one setting to the file, keeping the other settings and all comments."""
    return update(name, lambda _: raw)


def update(name: str, change: Callable[[Value | None], object]) -> Value:
    """Replace a setting in the file by what `change` makes of its value there.

    A lock covers the reading and the writing, so that commands that run at once lose nothing.
    """
    path().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with Lock(paths.in_data("config.lock")) as lock:
        if not lock.acquire(_LOCK_SECONDS):
            raise RecallettaError(
                f"Another program is changing {path()}. Nothing was changed.", fix="try again"
            )
        value = checked(name, change(in_file(name)))
        files.replace(path(), _edited(name, list(value) if isinstance(value, tuple) else value))
    return value


def checked(name: str, raw: object) -> Value:
    """A value that is about to be saved, in its setting's type. Raises if it does not fit."""
    items = raw if isinstance(raw, list | tuple) else [raw]
    if any(str(item) != storable(str(item)) for item in items):
        raise UsageError(f"{name} can hold only UTF-8 text. Nothing was changed.")
    try:
        return _convert(name, raw)
    except ValueError as error:
        raise UsageError(f"{error} Nothing was changed.") from None


def in_file(name: str) -> Value | None:
    """A setting as the file has it, or its default. None if the file's value cannot be used."""
    try:
        return _convert(name, _read().get(name, getattr(Config(), SETTINGS[name].name)))
    except ValueError:
        return None


def _edited(name: str, value: object) -> bytes:
    """The file's bytes with one value replaced or added, under the key as the user spelled it."""
    import tomli_w

    from recalletta import toml_editor

    *section, key = name.split(".")
    if not path().exists():
        return tomli_w.dumps({section[0]: {key: value}} if section else {key: value}).encode()
    mark, codec = files.encoding(data := path().read_bytes())
    document = parse_toml(text := files.decode(data))
    section = [spelled for spelled in document if [spelled.lower()] == section][:1] or section
    keys = next((k for k, _ in _flatten(document) if _name(k) == name), (*section, key))
    try:
        parse_toml(edited := toml_editor.put(text, keys, value))
    except (ValueError, TypeError, AttributeError):
        raise RecallettaError(
            f"{path()} uses a part of the name {name} for something else. Nothing was changed.",
            fix="correct the file",
        ) from None
    return mark + edited.encode(codec)


def parse_toml(text: str, parse_float: Callable[[str], Any] = float) -> dict[str, Any]:
    """Ours or an agent's. Raises ValueError or RecursionError."""
    if re.search(f"(?:{_KEY_PART}){{{_MOST_KEY_PARTS}}}", text):
        raise ValueError(f"a dotted key is over the limit of {_MOST_KEY_PARTS} parts")
    return tomllib.loads(text, parse_float=parse_float)


def _normal(spelling: str) -> str:
    words = spelling.lower().replace("-", "_").replace(".", "_").removeprefix("recalletta_")
    return words.replace("_", ".", 1)


def _read() -> dict[str, object]:
    found: dict[str, object] = {}
    try:
        with path().open("rb") as file:
            if len(data := file.read(_MOST_BYTES + 1)) > _MOST_BYTES:
                raise ValueError(f"it is over the limit of {_MOST_BYTES // 2**20} MiB")
        for keys, raw in _flatten(parse_toml(files.decode(data))):
            if (name := _name(keys)) in found:
                raise ValueError(f"it sets {name} twice, in two spellings")
            found[name] = raw
    except FileNotFoundError:
        pass
    except (OSError, ValueError, RecursionError) as error:
        raise _unusable(f"Cannot read {path()}: {error}.") from None
    return found


def _flatten(table: dict[str, Any], *above: str) -> Iterator[tuple[tuple[str, ...], object]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flatten(value, *above, key)
        else:
            yield (*above, key), value


def _name(keys: tuple[str, ...]) -> str:
    return _normal(".".join(keys))


def _unusable(cause: str) -> RecallettaError:
    return RecallettaError(
        f"{cause} Nothing is captured until this is mended; stored sessions are safe.",
        fix=f"correct it (the settings file is {path()})",
    )


def _convert(name: str, raw: object) -> Value:
    setting = SETTINGS[name]
    if isinstance(setting.default, tuple):
        items = [raw] if isinstance(raw, str) else raw
        if not (isinstance(items, list | tuple) and all(isinstance(i, str) and i for i in items)):
            raise ValueError(f"{name} must be a list of strings, none of them empty.")
        for folder in items if setting.metadata.get("folders") else ():
            is_anywhere = setting.metadata["patterns"] and folder.startswith("**")
            # Each process would read a relative path its own way.
            if not (is_anywhere or os.path.isabs(os.path.expanduser(folder))):
                raise ValueError(f"{name} takes whole paths or ones from ~, not {folder!r}.")
        return tuple(items)
    text = str(raw).strip().lower()
    if isinstance(setting.default, bool):
        if text in _TRUTH:
            return _TRUTH[text]
        raise ValueError(f"{name} must be true or false, not {raw!r}.")
    if isinstance(setting.default, str):
        if "choices" not in setting.metadata:
            return str(raw).strip()
        if text in setting.metadata["choices"]:
            return text
        raise ValueError(f"{name} must be {' or '.join(setting.metadata['choices'])}, not {raw!r}.")
    least, most = setting.metadata["least"], setting.metadata["most"]
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not least <= number <= most:
        raise ValueError(f"{name} must be a number from {least:.0f} to {most:.0f}, not {raw!r}.")
    return int(number) if isinstance(setting.default, int) else number
