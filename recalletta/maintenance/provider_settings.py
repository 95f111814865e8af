"""Which provider the user has chosen, where it is, and the key for it."""

import os
import re
from urllib.parse import urlsplit

from recalletta import config as settings
from recalletta import credentials
from recalletta.config import Config
from recalletta.errors import RecallettaError, UsageError
from recalletta.http_client import is_loopback
from recalletta.llm.request import ProviderConfig
from recalletta.maintenance import token_budget
from recalletta.store.database import Store

KEY_VARIABLES = {
    "openai": "OPENAI_API_KEY",
    "anthropic": "ANTHROPIC_API_KEY",
    "azure": "AZURE_OPENAI_API_KEY",
}

AZURE_VERSION = "2024-10-21"
KEY = re.compile(r"[!-~]{1,4096}")  # what a header can hold


def chosen(config: Config) -> ProviderConfig:
    """How to reach the provider that `maintenance.provider` names."""
    provider = config.maintenance_provider
    stored = credentials.load(provider)
    # Whoever starts the daemon sets its environment, which must not redirect a stored key.
    access = _assemble(config, provider, stored or "", reads_environment=not stored)
    if problem := _problem(access):
        raise RecallettaError(problem, fix=_set_command(provider))
    return access


def choose(
    store: Store,
    provider: str,
    key: str = "",
    endpoint: str = "",
    model: str = "",
    version: str = "",
) -> ProviderConfig:
    """Choose a provider and store its key. What is not given is taken from the environment."""
    if version and provider != "azure":
        raise UsageError("Only azure has an API version. Nothing was changed.")
    given = dict(zip(_setting_names(provider), (endpoint, model, version), strict=False))
    config = settings.load(os.environ | {settings.variable(n): v for n, v in given.items() if v})
    if not key and _endpoint(config, provider) == _endpoint(settings.load(), provider):
        key = credentials.load(provider) or ""
    access = _assemble(config, provider, key, reads_environment=True)
    if problem := _problem(access):
        raise UsageError(f"{problem} Nothing was changed.", fix=_set_command(provider))
    credentials.delete(provider)  # first, so that an old key is never sent to a new address
    values = access.endpoint, access.model, access.api_version
    for (name, flag), value in zip(given.items(), values, strict=False):
        if flag or provider == "azure":
            settings.save(name, value)
    if access.key:
        credentials.save(provider, access.key)
    settings.save("maintenance.provider", provider)
    token_budget.set_setback(store, None)
    return access


def clear(store: Store, provider: str) -> None:
    """Delete its key, and choose none: a key in the environment would otherwise take over."""
    credentials.delete(provider)
    if settings.load({}).maintenance_provider == provider:
        settings.save("maintenance.provider", "none")
        token_budget.set_setback(store, None)


def offers(config: Config) -> dict[str, str]:
    """With none chosen, the providers that the environment suffices for, and their keys' variables."""
    return {
        provider: variable
        for provider, variable in KEY_VARIABLES.items()
        if config.maintenance_provider == "none"
        and (access := _assemble(config, provider, "", reads_environment=True)).key
        and not _problem(access)
    }


def advice(store: Store, config: Config) -> list[RecallettaError]:
    """What `doctor` should note."""
    found = [
        RecallettaError(
            f"{variable} is set but not used: no maintenance provider has been chosen.",
            fix=f"recalletta config set maintenance.provider {provider}",
        )
        for provider, variable in offers(config).items()
    ]
    if setback := token_budget.setback(store, config):
        found.append(RecallettaError(setback.problem, fix=setback.fix))
    return found


def _setting_names(provider: str) -> list[str]:
    rest = ("deployment", "api_version") if provider == "azure" else ("model",)
    return [f"maintenance.{provider}_{name}" for name in ("endpoint", *rest)]


def _endpoint(config: Config, provider: str) -> str:
    return str(getattr(config, f"maintenance_{provider}_endpoint")).rstrip("/")


def _assemble(
    config: Config, provider: str, key: str, *, reads_environment: bool
) -> ProviderConfig:
    def variable(name: str) -> str:
        return os.environ.get(name, "").strip() if reads_environment else ""

    endpoint = _endpoint(config, provider)
    if provider == "azure":
        return ProviderConfig(
            provider,
            endpoint or variable("AZURE_OPENAI_ENDPOINT").rstrip("/"),
            config.maintenance_azure_deployment or variable("AZURE_OPENAI_DEPLOYMENT"),
            config.maintenance_azure_api_version
            or variable("AZURE_OPENAI_API_VERSION")
            or variable("OPENAI_API_VERSION")  # the one that OpenAI's own library reads
            or AZURE_VERSION,
            key or variable(KEY_VARIABLES[provider]),
        )
    if not key and _is_meant_for(provider, endpoint, variable(f"{provider.upper()}_BASE_URL")):
        key = variable(KEY_VARIABLES[provider])
    return ProviderConfig(
        provider, endpoint, getattr(config, f"maintenance_{provider}_model"), "", key
    )


def _is_meant_for(provider: str, endpoint: str, base_url: str) -> bool:
    """Whether the key in the environment may go there. Another company must never be sent it."""
    if base_url:
        return base_url.rstrip("/") == endpoint
    return endpoint == _endpoint(Config(), provider) or is_loopback(endpoint)


def _problem(access: ProviderConfig) -> str | None:
    """Quotes no value: a key may have been typed in the wrong place."""
    provider = access.provider
    if not is_address(access.endpoint):
        return f"The endpoint of {provider} must be like https://host/path, with no key in it."
    if not access.model:
        return f"No {'deployment' if provider == 'azure' else 'model'} is set for {provider}."
    if access.key:
        return None if KEY.fullmatch(access.key) else "A key is plain ASCII, with no spaces."
    if provider == "azure" or access.endpoint == _endpoint(Config(), provider):
        return f"No key for {provider} is stored, and this process has no {KEY_VARIABLES[provider]} for it."
    return None


def is_address(text: str) -> bool:
    try:
        url = urlsplit(text)
        extras = url.username or url.password or url.query or url.fragment or url.port == 0
    except ValueError:
        return False
    is_web = url.scheme in ("http", "https") and url.hostname
    return bool(is_web and not extras and KEY.fullmatch(text))


def _set_command(provider: str) -> str:
    flags = " --endpoint URL --deployment NAME" * (provider == "azure")
    return f"recalletta maintenance credentials set {provider}{flags}"
