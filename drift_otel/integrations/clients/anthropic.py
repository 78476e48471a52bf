"""The anthropic client: Messages."""

from types import ModuleType

from drift_otel.integrations import hooking
from drift_otel.integrations.clients.client import REQUEST_FIELDS, Client
from drift_otel.providers.anthropic_messages import MESSAGES

_CLIENT = Client("anthropic", (MESSAGES,))


def install(target: ModuleType) -> str:
    """On the base classes, which the clients for Bedrock and Vertex share."""
    hooking.patch(target._base_client.SyncAPIClient, "request", _CLIENT.request)
    hooking.patch(target._base_client.AsyncAPIClient, "request", _CLIENT.request_async)
    hooking.require(target._models, *REQUEST_FIELDS)
    return _CLIENT.name
