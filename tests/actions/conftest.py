"""The fixtures for machines that sync with a service, which `login` and `forget` need."""

from tests.sync.conftest import a, b, key, laptop, network

__all__ = ["a", "b", "key", "laptop", "network"]
