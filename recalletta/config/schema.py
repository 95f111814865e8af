"""Every setting, with its default and its description, and the checks on its value."""

import math
import os
from dataclasses import Field, dataclass, field, fields
from typing import Any, TypeVar

from recalletta.errors import UsageError

T = TypeVar("T")
Value = bool | int | float | str | tuple[str, ...]
_BOOLEANS = {
    **dict.fromkeys(("true", "yes", "on", "1"), True),
    **dict.fromkeys(("false", "no", "off", "0"), False),
}


def _setting(default: T, description: str, minimum: float = 0, maximum: float = 1e6) -> T:
    """Declare a setting with its default, its description and, for a number, its range."""
    return field(default=default, metadata={"about": description, "min": minimum, "max": maximum})


def _folder_list_setting(description: str, *, patterns: bool = False) -> tuple[str, ...]:
    """Declare a setting that is a list of absolute folders, with `patterns` also of wildcards."""
    return field(default=(), metadata={"about": description, "folders": True, "patterns": patterns})


def _choice_setting(description: str, *choices: str) -> str:
    """Declare a setting that takes one of the choices. The first is the default."""
    return field(default=choices[0], metadata={"about": description, "choices": choices})


@dataclass(frozen=True)
class Config:
    """All settings. The field `a_b` is `a.b` in the file, and `RECALLETTA_A_B` in the environment.

    Lists are read from the file alone: they guard privacy, so every process must see the same.
    """

    capture_exclude: tuple[str, ...] = _folder_list_setting(
        "Folders that are never captured", patterns=True
    )
    capture_only: tuple[str, ...] = _folder_list_setting(
        "If set, the only folders that are captured", patterns=True
    )
    capture_subagents: bool = _setting(True, "Capture the sessions of subagents")
    capture_unattended: bool = _setting(True, "Capture scripted runs, such as `codex exec`")
    project_roots: tuple[str, ...] = _folder_list_setting(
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
    hook_tool_hints: bool = _setting(True, "Give hints in mid-turn: past fixes, warnings on files")
    hook_inject_style: str = _choice_setting(
        "How much the context explains itself", "minimal", "verbose"
    )
    kb_agent_notes: bool = _setting(True, "Show each agent the other agents' own memories")
    embeddings_model: str = _setting("", "The model that `embeddings setup` chose, if any")
    embeddings_disabled: bool = _setting(False, "Search by words alone, and embed nothing")
    surface_pending_confirmations: bool = _setting(False, "Show risky candidate rules at the start")
    llm_capture_disabled: bool = _setting(False, "Find rules in prompts without a model")
    maintenance_enabled: bool = _setting(True, "Run the upkeep that needs no model")
    maintenance_interval_seconds: float = _setting(300.0, "Time between rounds of that upkeep", 1)
    maintenance_retention_days: int = _setting(0, "Remove sessions this old from here; 0 is never")
    maintenance_provider: str = _choice_setting(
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


def env_variable(name: str) -> str:
    """Return the name of the environment variable that overrides a setting."""
    return "RECALLETTA_" + SETTINGS[name].name.upper()


def is_list(name: str) -> bool:
    """Return whether a setting holds a list."""
    return isinstance(SETTINGS[name].default, tuple)


def is_false(text: str) -> bool:
    """Return whether a text means false in a setting: false, no, off or 0."""
    return _BOOLEANS.get(text.strip().lower()) is False


def normalise_name(typed_name: str) -> str:
    """Return a name such as `RECALLETTA_START_BUDGET` or `start-budget` in the form `start.budget`."""
    words = typed_name.lower().replace("-", "_").replace(".", "_").removeprefix("recalletta_")
    return words.replace("_", ".", 1)


def resolve_name(typed_name: str) -> str:
    """Return the standard name of a setting typed in any form. Raise `UsageError` if it is unknown."""
    name = normalise_name(typed_name)
    if name in SETTINGS:
        return name
    import difflib  # slow to load, and only needed for a mistake

    close = difflib.get_close_matches(name, SETTINGS, 1)
    hint = f" Did you mean {close[0]}?" if close else ""
    raise UsageError(f"There is no setting {typed_name!r}.{hint}", fix="recalletta config list")


def convert(name: str, raw: object) -> Value:
    """Convert a raw value to its setting's type. Raise ValueError, saying why, if it does not fit."""
    default = SETTINGS[name].default
    if isinstance(default, tuple):
        return _to_list(name, raw)
    if isinstance(default, bool):
        return _to_bool(name, raw)
    if isinstance(default, str):
        return _to_text(name, raw)
    number = _to_number(name, raw)
    return int(number) if isinstance(default, int) else number


def _to_list(name: str, raw: object) -> tuple[str, ...]:
    """Convert a value to a tuple of strings. Raise ValueError for an empty one or a relative folder."""
    metadata = SETTINGS[name].metadata
    items = [raw] if isinstance(raw, str) else raw
    if not (isinstance(items, list | tuple) and all(isinstance(i, str) and i for i in items)):
        raise ValueError(f"{name} must be a list of strings, none of them empty.")
    if metadata.get("folders"):
        for folder in items:
            is_anywhere = metadata["patterns"] and folder.startswith("**")
            # Each process would read a relative path its own way.
            if not (is_anywhere or os.path.isabs(os.path.expanduser(folder))):
                raise ValueError(f"{name} takes whole paths or ones from ~, not {folder!r}.")
    return tuple(items)


def _to_bool(name: str, raw: object) -> bool:
    """Convert true/yes/on/1 or false/no/off/0 to a bool. Raise ValueError for anything else."""
    text = str(raw).strip().lower()
    if text not in _BOOLEANS:
        raise ValueError(f"{name} must be true or false, not {raw!r}.")
    return _BOOLEANS[text]


def _to_text(name: str, raw: object) -> str:
    """Convert a value to text. Raise ValueError if the setting has choices and it is none of them."""
    choices = SETTINGS[name].metadata.get("choices")
    text = str(raw).strip()
    if choices is None:
        return text
    if text.lower() not in choices:
        raise ValueError(f"{name} must be {' or '.join(choices)}, not {raw!r}.")
    return text.lower()


def _to_number(name: str, raw: object) -> float:
    """Convert a value to a number. Raise ValueError if it is none, or outside the setting's range."""
    metadata = SETTINGS[name].metadata
    minimum, maximum = metadata["min"], metadata["max"]
    try:
        number = float(str(raw))
    except ValueError:
        number = math.nan
    if not minimum <= number <= maximum:
        raise ValueError(
            f"{name} must be a number from {minimum:.0f} to {maximum:.0f}, not {raw!r}."
        )
    return number
