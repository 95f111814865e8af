"""A container's profile: its latest facts, which an assistant fetches before every turn."""

from msgspec import UNSET, Struct, UnsetType

from recalletta_service.memory import project_search, search
from recalletta_service.memory.model import Hit
from recalletta_service.storage import Records, memories
from recalletta_service.storage.memories import Container, Kind

_MAX_LISTED = 25
_MAX_RULES = 10  # at most this many of the listed static facts are project rules
_MAX_HITS = 10
_SUMMARY_LENGTH = 1000  # characters; Palui cuts two summaries and its hits at 4,000


# A memory or a project rule in a profile.
class Listed(Struct):
    id: str
    fact: str
    kind: Kind


# The response of `GET /v1/profile`. `static` and `dynamic` are the facts joined as one text.
class Profile(Struct, rename="camel"):
    container: str
    static: str
    dynamic: str
    updated_at: int | None
    static_memories: list[Listed]
    dynamic_memories: list[Listed]
    search_results: list[Hit] | UnsetType = UNSET


def build_profile(records: Records, name: str, query: str | None) -> Profile:
    """Return a container's latest facts, its linked project's rules and, with a query, search hits."""
    container = memories.get_container(records, name)
    static, dynamic = (_list_latest(container, kind) for kind in ("static", "dynamic"))
    updated_at = container.active_at if container else None
    profile = Profile(name, _join_facts(static), _join_facts(dynamic), updated_at, static, dynamic)
    if container and container.project:
        rules = project_search.list_rules(records, container.project)[:_MAX_RULES]
        listed = [Listed(rule.id, rule.text, "static") for rule in rules if rule.text]
        profile.static_memories = static[: _MAX_LISTED - len(listed)] + listed
        profile.static = f"{profile.static} {_join_facts(listed, _SUMMARY_LENGTH // 2)}".strip()
    if query:
        profile.search_results = [
            m.hit for m in search.search_container(records, name, query, _MAX_HITS, "none")
        ]
    return profile


def _list_latest(container: Container | None, kind: Kind) -> list[Listed]:
    """Return the most recently stated current facts of one kind, or none if there is no container."""
    latest = container.list_latest(kind, _MAX_LISTED) if container else []
    return [Listed(memory.id, memory.fact, kind) for memory in latest]


def _join_facts(listed: list[Listed], limit: int = _SUMMARY_LENGTH) -> str:
    """Join as many whole facts as fit in `limit` characters into one text of sentences."""
    summary = ""
    for item in listed:
        if len(summary) + len(item.fact) < limit:
            summary += f" {item.fact}"
            if item.fact[-1].isalnum():
                summary += "."
    return summary.lstrip()
