"""The hook on the openai and the anthropic client, which are built alike.

It is on the client's `request`, which `create`, `parse`, `stream` and the raw responses all go through.
"""

from dataclasses import dataclass
from typing import Any

from drift_otel.gate.policy import DEFAULT, Blocked
from drift_otel.integrations import hooking
from drift_otel.integrations.clients import ended
from drift_otel.integrations.clients.request import Request
from drift_otel.live.recorder import current_agent
from drift_otel.live.wrappers.functions import Invocation
from drift_otel.providers.api import Api
from drift_otel.runtime.scope import setting

REQUEST_FIELDS = [f"FinalRequestOptions.{name}" for name in ("method", "url", "json_data", "extra_json", "post_parser")]
"""The internals that we read, in each package's `_models`."""


@dataclass(frozen=True, slots=True)
class Client:
    name: str
    apis: tuple[Api, ...]

    def request(self, invocation: Invocation) -> Any:
        request = Request(self, invocation, current_agent())
        with setting(hooking.sending, request.api is not None):
            result = request.send()
            if not request.is_answer:
                return result
            try:
                return ended.Conversation(request, DEFAULT).finish(result)
            except Blocked:
                if pending := ended.end_supervisor(request):
                    pending.wait()
                raise

    async def request_async(self, invocation: Invocation) -> Any:
        request = Request(self, invocation, current_agent())
        with setting(hooking.sending, request.api is not None):
            result = await request.send_async()
            if not request.is_answer:
                return result
            try:
                return await ended.Conversation(request, DEFAULT, is_async=True).finish_async(result)
            except Blocked:
                if pending := ended.end_supervisor(request):
                    await pending.wait_async()
                raise
