"""The anthropic client: Messages."""

from types import ModuleType

from drift_otel.integrations import hooking
from drift_otel.integrations.clients.request import Client

_CLIENT = Client("anthropic", ("/v1/messages",))


def install(target: ModuleType) -> str:
    hooking.patch(target.Anthropic, "request", _CLIENT.request)
    hooking.patch(target.AsyncAnthropic, "request", _CLIENT.request_async)
    return _CLIENT.name
