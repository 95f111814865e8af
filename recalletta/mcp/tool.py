"""A tool is a function. Its signature gives the schema that agents see, and checks their input."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec

from recalletta.errors import UsageError
from recalletta.model import Json
from recalletta.text import storable


@dataclass(frozen=True)
class Tool:
    """`run` takes a `Call`, then the tool's arguments, and returns one of our blocks."""

    name: str
    run: Callable[..., str]
    description: str
    read_only: bool = True
    destructive: bool = False

    @cached_property
    def _arguments(self) -> type[msgspec.Struct]:
        _, *parameters = inspect.signature(self.run).parameters.values()
        fields = [
            (p.name, p.annotation, msgspec.NODEFAULT if p.default is p.empty else p.default)
            for p in parameters
        ]
        return msgspec.defstruct("Arguments", fields)

    @cached_property
    def schema(self) -> Json:
        """One flat object: some models' APIs refuse references and unions."""
        schema: Json = msgspec.json.schema(self._arguments)["$defs"]["Arguments"]
        return {key: value for key, value in schema.items() if key != "title"}

    def check(self, given: Mapping[str, Any]) -> Json:
        """Models send numbers for strings, strings for numbers and null for nothing: all pass."""
        texts = {n for n, field in self.schema["properties"].items() if field["type"] == "string"}
        meant = {name: value for name, value in given.items() if value is not None}
        for name, value in meant.items():
            if isinstance(value, str) or (name in texts and type(value) in (int, float)):
                meant[name] = storable(str(value))
        try:
            return msgspec.structs.asdict(msgspec.convert(meant, self._arguments, strict=False))
        except msgspec.ValidationError as error:
            takes = ", ".join(self.schema["properties"])
            raise UsageError(f"{error}.", fix=f"call {self.name} again; it takes {takes}") from None
