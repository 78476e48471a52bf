"""From a provider's name or a client to an endpoint."""

import inspect
import sys
from typing import Any, Literal

from drift_otel.errors import JudgeError
from drift_otel.judges.llm.endpoints.base import Endpoint

Provider = Literal["openai", "anthropic"]

_SETTINGS = {
    "OpenAI": ("api_key", "organization", "project"),
    "AzureOpenAI": ("api_key", "_api_version", "_azure_ad_token", "_azure_ad_token_provider"),
    "Anthropic": ("api_key", "auth_token"),
}
"""For each kind of client, the attributes that hold its constructor's arguments."""


def provider_of(client: object) -> Provider:
    packages = (kind.__module__.partition(".")[0] for kind in type(client).__mro__)
    return "anthropic" if "anthropic" in packages else "openai"


def is_async(client: object) -> bool:
    return inspect.iscoroutinefunction(getattr(client, "close", None))


def endpoint(provider: Provider, model: str, client: Any, timeout: float) -> Endpoint:
    """Without a client, one is made from the provider's environment variables."""
    if provider == "openai":
        from drift_otel.judges.llm.endpoints import chat_completions

        return chat_completions.ChatCompletions(model, client or chat_completions.default_client(), timeout)
    try:
        from drift_otel.judges.llm.endpoints import messages
    except ModuleNotFoundError:
        raise JudgeError("anthropic:MODEL needs a package: pip install 'drift-otel[anthropic]'") from None
    return messages.Messages(model, client or messages.default_client(), timeout)


def usable(client: Any) -> Any:
    """The agent's own client. If that is async or has been closed, a new one with its address, key and headers."""
    if not is_async(client) and not client.is_closed():
        return client
    sdk = sys.modules[provider_of(client)]
    name = next(kind for kind in type(client).__mro__ if kind.__module__.partition(".")[0] == sdk.__name__).__name__
    if (kind := name.removeprefix("Async")) not in _SETTINGS:
        raise JudgeError(f"the agent's {name} cannot be copied; pass a synchronous client to drift.LLMJudge")
    given = {setting.lstrip("_"): getattr(client, setting) for setting in _SETTINGS[kind]}
    extras = {"default_headers": client._custom_headers, "default_query": client._custom_query}
    return getattr(sdk, kind)(base_url=client.base_url, max_retries=1, **given, **extras)
