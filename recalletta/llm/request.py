"""The inputs of a request to a model. Unlike `client`, this module does not load httpx."""

from dataclasses import dataclass, field
from typing import NamedTuple


@dataclass(frozen=True)
class ProviderConfig:
    """The address, model and key with which a provider is called."""

    provider: str  # openai, anthropic or azure
    endpoint: str
    model: str  # for Azure, the deployment
    api_version: str  # for Azure only
    key: str = field(repr=False)


class ModelPrompt(NamedTuple):
    """The instructions for a model, and the material to which it is to apply them."""

    instructions: str
    material: str
