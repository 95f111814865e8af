"""The user's choice of model provider, with its endpoint, model and key."""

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
KEY = re.compile(r"[!-~]{1,4096}")  # the characters that an HTTP header can hold


def load_chosen(config: Config) -> ProviderConfig:
    """Return the chosen provider's configuration. Raise RecallettaError if it is unusable."""
    provider = config.maintenance_provider
    stored = credentials.load(provider)
    # Whoever starts the daemon sets its environment, which must not redirect a stored key.
    provider_config = _build_config(config, provider, stored or "", reads_environment=not stored)
    if problem := _find_problem(provider_config):
        raise RecallettaError(problem, fix=_format_set_command(provider))
    return provider_config


def choose(
    store: Store,
    provider: str,
    key: str = "",
    endpoint: str = "",
    model: str = "",
    version: str = "",
) -> ProviderConfig:
    """Save a provider as the chosen one, with its settings and key, and return its configuration.

    A missing value comes from the settings or the environment, but a stored key is dropped if the
    endpoint changes. The latest provider failure is cleared. If the result is unusable, raise
    UsageError and change nothing.
    """
    if version and provider != "azure":
        raise UsageError("Only azure has an API version. Nothing was changed.")
    flags = dict(zip(_list_setting_names(provider), (endpoint, model, version), strict=False))
    config = settings.load(
        os.environ | {settings.env_variable(n): v for n, v in flags.items() if v}
    )
    if not key and _get_endpoint(config, provider) == _get_endpoint(settings.load(), provider):
        key = credentials.load(provider) or ""
    provider_config = _build_config(config, provider, key, reads_environment=True)
    if problem := _find_problem(provider_config):
        raise UsageError(f"{problem} Nothing was changed.", fix=_format_set_command(provider))
    credentials.delete(provider)  # first, so that an old key is never sent to a new address
    values = provider_config.endpoint, provider_config.model, provider_config.api_version
    for (name, flag), value in zip(flags.items(), values, strict=False):
        if flag or provider == "azure":
            settings.save(name, value)
    if provider_config.key:
        credentials.save(provider, provider_config.key)
    settings.save("maintenance.provider", provider)
    token_budget.set_failure(store, None)
    return provider_config


def clear(store: Store, provider: str) -> None:
    """Delete a provider's key. If it was the chosen provider, also choose none and clear its latest
    failure.

    Otherwise a key in the environment would be used in its place.
    """
    credentials.delete(provider)
    if settings.load({}).maintenance_provider == provider:
        settings.save("maintenance.provider", "none")
        token_budget.set_failure(store, None)


def find_in_environment(config: Config) -> dict[str, str]:
    """Map each provider that the environment alone could configure to its key's variable.

    The result is empty once a provider has been chosen.
    """
    return {
        provider: variable
        for provider, variable in KEY_VARIABLES.items()
        if config.maintenance_provider == "none"
        and (access := _build_config(config, provider, "", reads_environment=True)).key
        and not _find_problem(access)
    }


def list_warnings(store: Store, config: Config) -> list[RecallettaError]:
    """Return the warnings for `doctor`: unused keys in the environment, and the latest failure."""
    found = [
        RecallettaError(
            f"{variable} is set but not used: no maintenance provider has been chosen.",
            fix=f"recalletta config set maintenance.provider {provider}",
        )
        for provider, variable in find_in_environment(config).items()
    ]
    if failure := token_budget.get_failure(store, config):
        found.append(RecallettaError(failure.problem, fix=failure.fix))
    return found


def _list_setting_names(provider: str) -> list[str]:
    """Return the names of a provider's settings: endpoint, then model or deployment and version."""
    rest = ("deployment", "api_version") if provider == "azure" else ("model",)
    return [f"maintenance.{provider}_{name}" for name in ("endpoint", *rest)]


def _get_endpoint(config: Config, provider: str) -> str:
    """Return a provider's configured endpoint, without a trailing slash."""
    return str(getattr(config, f"maintenance_{provider}_endpoint")).rstrip("/")


def _build_config(
    config: Config, provider: str, key: str, *, reads_environment: bool
) -> ProviderConfig:
    """Build a provider's configuration from the settings and, if allowed, the environment."""

    def read_variable(name: str) -> str:
        """Return an environment variable, or "" if it is unset or the environment may not be used."""
        return os.environ.get(name, "").strip() if reads_environment else ""

    endpoint = _get_endpoint(config, provider)
    if provider == "azure":
        return ProviderConfig(
            provider,
            endpoint or read_variable("AZURE_OPENAI_ENDPOINT").rstrip("/"),
            config.maintenance_azure_deployment or read_variable("AZURE_OPENAI_DEPLOYMENT"),
            config.maintenance_azure_api_version
            or read_variable("AZURE_OPENAI_API_VERSION")
            or read_variable("OPENAI_API_VERSION")  # the one that OpenAI's own library reads
            or AZURE_VERSION,
            key or read_variable(KEY_VARIABLES[provider]),
        )
    if not key and _may_use_environment_key(
        provider, endpoint, read_variable(f"{provider.upper()}_BASE_URL")
    ):
        key = read_variable(KEY_VARIABLES[provider])
    return ProviderConfig(
        provider, endpoint, getattr(config, f"maintenance_{provider}_model"), "", key
    )


def _may_use_environment_key(provider: str, endpoint: str, base_url: str) -> bool:
    """Return whether the key in the environment is meant for this endpoint.

    A key must never be sent to another company.
    """
    if base_url:
        return base_url.rstrip("/") == endpoint
    return endpoint == _get_endpoint(Config(), provider) or is_loopback(endpoint)


def _find_problem(config: ProviderConfig) -> str | None:
    """Return why a provider's configuration is unusable, or None if it is fine.

    The message quotes no value, since a key may have been typed in the wrong place.
    """
    provider = config.provider
    if not is_valid_endpoint(config.endpoint):
        return f"The endpoint of {provider} must be like https://host/path, with no key in it."
    if not config.model:
        return f"No {'deployment' if provider == 'azure' else 'model'} is set for {provider}."
    if config.key:
        return None if KEY.fullmatch(config.key) else "A key is plain ASCII, with no spaces."
    if provider == "azure" or config.endpoint == _get_endpoint(Config(), provider):
        return f"No key for {provider} is stored, and this process has no {KEY_VARIABLES[provider]} for it."
    return None


def is_valid_endpoint(text: str) -> bool:
    """Return whether a text is a plain HTTP or HTTPS URL, with no credentials, query or fragment."""
    try:
        url = urlsplit(text)
        extras = url.username or url.password or url.query or url.fragment or url.port == 0
    except ValueError:
        return False
    is_web = url.scheme in ("http", "https") and url.hostname
    return bool(is_web and not extras and KEY.fullmatch(text))


def _format_set_command(provider: str) -> str:
    """Return the command that sets a provider's credentials."""
    flags = " --endpoint URL --deployment NAME" if provider == "azure" else ""
    return f"recalletta maintenance credentials set {provider}{flags}"
