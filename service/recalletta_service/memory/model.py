"""What the parts of the memory API pass to each other, and its limits."""

from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct

from recalletta.protocol import ContainerName
from recalletta_service.storage.memories import Kind

DEFAULT = "default"
LONGEST_FACT = 2000

HitType = Literal["memory", "chunk", "rule", "kb", "session"]
Query = Annotated[str, Meta(min_length=1, max_length=2000)]


class InContainer(Struct, kw_only=True):
    container: ContainerName = DEFAULT

    def __post_init__(self) -> None:
        self.container = self.container.strip()


class Fact(NamedTuple):
    text: str
    kind: Kind
    replaces: tuple[str, ...] = ()  # ids of memories, where a model says so


class Hit(Struct, omit_defaults=True):
    """The `id` of a chunk is its document's."""

    type: HitType
    id: str
    text: str
    score: float
    kind: Kind | None = None


class Match(NamedTuple):
    hit: Hit
    share: float  # of the query, from 0 to 1
