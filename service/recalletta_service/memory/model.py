"""The types and limits that the modules of the memory API share."""

from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct

from recalletta.protocol import ContainerName
from recalletta_service.storage.memories import Kind

DEFAULT_CONTAINER = "default"
MAX_FACT_LENGTH = 2000

HitType = Literal["memory", "chunk", "rule", "kb", "session"]
Query = Annotated[str, Meta(min_length=1, max_length=2000)]


class ContainerRequest(Struct, kw_only=True):
    """The base of every request that names a container."""

    container: ContainerName = DEFAULT_CONTAINER

    def __post_init__(self) -> None:
        """Strip the whitespace around the container's name."""
        self.container = self.container.strip()


class Fact(NamedTuple):
    """A statement that was extracted from a document, before it is stored as a memory."""

    text: str
    kind: Kind
    replaces: tuple[str, ...] = ()  # ids of the memories that a model says this fact makes untrue


class Hit(Struct, omit_defaults=True):
    """The `id` of a chunk is its document's."""

    type: HitType
    id: str
    text: str
    score: float
    kind: Kind | None = None


class RankedHit(NamedTuple):
    """A search hit, with how much of the query it covers."""

    hit: Hit
    coverage: float  # the part of the query's term weight that the hit has, from 0 to 1
