"""The openai client: Chat Completions and Responses."""

from types import ModuleType
from typing import Any

from drift_otel.integrations import hooking
from drift_otel.integrations.clients.client import REQUEST_FIELDS, Client
from drift_otel.live.wrappers.functions import Invocation
from drift_otel.providers.chat_completions import CHAT_COMPLETIONS
from drift_otel.providers.responses import RESPONSES

_CLIENT = Client("openai", (CHAT_COMPLETIONS, RESPONSES))


def install(target: ModuleType) -> str:
    hooking.patch(target.OpenAI, "request", _CLIENT.request)
    hooking.patch(target.AsyncOpenAI, "request", _CLIENT.request_async)
    hooking.require(target._models, *REQUEST_FIELDS)
    return _CLIENT.name


def install_websockets(target: ModuleType) -> str:
    for owner in (target.Responses, target.AsyncResponses):
        if hasattr(owner, "connect"):
            hooking.patch(owner, "connect", _connect)
    return ""


def _connect(invocation: Invocation) -> Any:
    hooking.cannot_see("the Responses API's WebSocket mode")
    return invocation()
