"""Pydantic AI, through a capability that each of its runs is given."""

from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from contextvars import ContextVar
from types import ModuleType
from typing import Any

from pydantic_ai import BinaryContent, DeferredToolRequests, ModelRetry, TextContent, ToolReturn
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.messages import is_multi_modal_content

from drift_otel.conversation import messages
from drift_otel.gate import stores
from drift_otel.gate.policy import Answer
from drift_otel.gate.repair import is_feedback
from drift_otel.gate.sentences.held import Said
from drift_otel.gate.writes import Refused
from drift_otel.integrations import hooking
from drift_otel.integrations.frameworks import callbacks
from drift_otel.integrations.frameworks.pydantic_nodes import Events, GatedNodes
from drift_otel.integrations.models import pydantic_ai as models
from drift_otel.integrations.runs import Adapter, HookedRun, current, held_back, relaying, session_of
from drift_otel.live.recorder import RECORDER
from drift_otel.live.values import answers
from drift_otel.live.wrappers.functions import Invocation
from drift_otel.runtime.scope import setting

_ROLES = {"system-prompt": "system", "user-prompt": "user"}
_is_driven: ContextVar[bool] = ContextVar("drift_otel_pydantic_driven", default=False)
"""Whether Pydantic AI's own code is about to call `iter`, so that no caller will see the nodes."""
_iterated: ContextVar["list[_Run] | None"] = ContextVar("drift_otel_pydantic_iterated", default=None)


def install(target: ModuleType) -> str:
    hooking.patch(target.Agent, "iter", _iter, always=True)
    hooking.patch(target.agent.AbstractAgent, "run", _driven, always=True)
    hooking.patch(target.agent.AbstractAgent, "run_stream", _run_stream, always=True)
    hooking.patch(target.agent.AbstractAgent, "run_stream_events", _run_stream_events, always=True)
    hooking.require(target, "RunContext.root_capability", "RunContext.partial_output")
    return "Pydantic AI"


async def _driven(invocation: Invocation) -> Any:
    with setting(_is_driven, True):
        return await invocation()


@asynccontextmanager
async def _iter(invocation: Invocation) -> AsyncIterator[Any]:
    if hooking.is_wanted():
        capabilities = [*(invocation.kwargs.get("capabilities") or ()), Hooks()]
        invocation = hooking.replacing(invocation, capabilities=capabilities)
    begun: list[_Run] = []
    is_driven = _is_driven.get()
    _is_driven.set(False)  # One of its tools may call `iter` itself.
    async with AsyncExitStack() as stack:
        with setting(_iterated, begun):
            agent_run = await stack.enter_async_context(invocation())
        if begun and not is_driven:
            begun[0].shows_steps = True
            if begun[0].holds:
                GatedNodes(agent_run, begun[0])
        yield agent_run


@asynccontextmanager
async def _run_stream(invocation: Invocation) -> AsyncIterator[Any]:
    """Behind a gate, the answer is read to its end before the caller has any of it."""
    async with AsyncExitStack() as stack:
        with relaying() as begun, setting(_is_driven, True):
            result = await stack.enter_async_context(invocation())
        if begun and begun[0].holds:
            await result.get_output()
        yield result


@asynccontextmanager
async def _run_stream_events(invocation: Invocation) -> AsyncIterator[Any]:
    async with invocation() as handle, aclosing(held_back(handle)) as events:
        yield Events(handle, events)


class Hooks(AbstractCapability):
    def get_ordering(self) -> Any:
        return CapabilityOrdering(position="outermost")

    def _run_in(self) -> "_Run | None":
        run = current.get()
        return run if isinstance(run, _Run) and run.hooks is self else None

    async def wrap_run(self, ctx: Any, *, handler: Any) -> Any:
        listed: list[object] = []
        ctx.root_capability.apply(listed.append)
        adapter = next((one for one in listed if isinstance(one, Adapter)), None)
        if adapter is not None and adapter is not self:
            return await handler()
        name, session = getattr(ctx.agent, "name", None) or "agent", session_of(ctx.conversation_id, "Pydantic AI")
        task = ctx.prompt or ""
        with _Run(name, task if isinstance(task, str) else [_said("user", task)], adapter, session) as run:
            run.hooks = self
            if (begun := _iterated.get()) is not None and not begun:
                begun.append(run)
            result = await handler()
            run.cannot_retry()
            result.output = await run.decide_async(result.output)
            if run.is_own and run.agent.attempts > 1:
                history = result.all_messages()
                history[:] = stores.without(history, stores.sent_back(history, _is_told, _is_response))
        return result

    async def wrap_model_request(self, ctx: Any, *, request_context: Any, handler: Any) -> Any:
        if (run := self._run_in()) is None:
            return await handler(request_context)
        models.follow(request_context.model, _FRAMEWORK)
        offered = request_context.model_request_parameters
        run.output_tools = {tool.name for tool in offered.output_tools}
        has_tools = bool(offered.function_tools or offered.native_tools)
        callbacks.start_model(run, ctx.model.model_name, lambda: _spelled(request_context.messages), has_tools)
        try:
            response = await handler(request_context)
        except BaseException as error:
            RECORDER.fail(run, error)
            raise
        run.note(response)
        return response

    async def wrap_tool_execute(self, ctx: Any, *, call: Any, tool_def: Any, args: Any, handler: Any) -> Any:
        if self._run_in() is None:
            return await handler(args)
        callbacks.start_tool(key := object(), call.tool_name, args, call.tool_call_id)
        try:
            instead = await callbacks.hold_tool_async(key)
            result = instead.result if instead else await handler(args)
        except Refused as refused:
            RECORDER.fail(key, refused)
            return refused.feedback
        except BaseException as error:
            RECORDER.fail(key, error)
            raise
        callbacks.end_tool(key, lambda: (_readable(result), False))
        return result

    async def wrap_output_process(self, ctx: Any, *, output_context: Any, output: Any, handler: Any) -> Any:
        """Round the agent's own output validators, so that what they accept is what is checked."""
        output = await handler(output)
        if (run := self._run_in()) is None or ctx.partial_output:
            return output
        if ctx.retry >= ctx.max_retries:
            run.cannot_retry()
        output = await run.decide_async(output)
        if run.feedback:
            raise ModelRetry(run.feedback)
        return output


class _Run(HookedRun):
    hooks: Hooks
    parts: Iterable[Any] = ()
    """Those of the model's last response."""
    may_answer = False
    """Whether that response may hold the output."""
    shows_steps = False
    output_tools: Iterable[str] = ()
    _on_the_way: tuple[str, ...] = ()

    def note(self, response: Any) -> None:
        """Ends the model call. A stream is noted as it closes, and again once the capabilities have had it."""
        called = {part.tool_name for part in response.parts if part.part_kind == "tool-call"}
        self.parts, self.may_answer = response.parts, not called or not called.isdisjoint(self.output_tools)
        if called or self.is_relayed:  # A stream also shows a draft that a validator sends back.
            self._on_the_way += (self._text,)
        callbacks.end_model(self, lambda: (_spelled([response]), response.usage))

    @property
    def _text(self) -> str:
        return "".join(part.content for part in self.parts if part.part_kind == "text")

    def said(self, event: Any) -> Said:
        if event.event_kind == "part_start" and event.part.part_kind == "text":
            return Said(event.part.content)
        if event.event_kind == "part_delta" and event.delta.part_delta_kind == "text":
            return Said(event.delta.content_delta)
        return Said(ends_turn=event.event_kind == "function_tool_call")

    def answer(self, output: object) -> Answer | None:
        def put(edited: str) -> str:
            for part in self.parts:
                if part.part_kind == "text" and part.content == output:
                    part.content = edited
            return edited

        beside = self._on_the_way if self.is_relayed or self.shows_steps else ()
        if isinstance(output, DeferredToolRequests):
            return self.pause([*beside, self._text])
        if self.is_relayed:  # A stream shows the model's own text, whatever the validators make of it.
            return answers.with_asides(self.read_output(output), beside)
        return answers.with_asides(answers.read(output, put if isinstance(output, str) else None), beside)


def _is_told(message: Any) -> bool:
    """Whether it holds nothing but our feedback."""
    told = (part.part_kind.startswith("retry-") and is_feedback(str(part.content)) for part in message.parts)
    return bool(message.parts) and all(told) and not _is_response(message)


def _is_response(message: Any) -> bool:
    return bool(message.kind == "response")


def _readable(content: Any) -> Any:
    """Content with Pydantic AI's pictures, sounds and files as a provider's parts. A text file is read."""
    if isinstance(content, ToolReturn):
        extra = [content.content] if isinstance(content.content, str) else content.content
        return _readable([content.return_value, *extra] if extra else content.return_value)
    if isinstance(content, list | tuple):
        return [_readable(part) for part in content]
    if isinstance(content, TextContent):
        return content.content
    if isinstance(content, BinaryContent) and content.media_type.startswith("text/"):
        return content.data
    return {"type": "input_file"} if is_multi_modal_content(content) else content


def _said(role: str, content: Any) -> object:
    shown = content if isinstance(content, str) else [p for p in content if getattr(p, "kind", "") != "cache-point"]
    return {"role": role, "content": _readable(shown)}


def _spelled(history: Iterable[Any]) -> Iterator[object]:
    """Its messages as chat messages."""
    for message in history:
        if instructions := getattr(message, "instructions", None):
            yield {"role": "system", "content": instructions}
        said: list[object] = []
        for part in message.parts:
            kind, call_id = part.part_kind, getattr(part, "tool_call_id", None)
            if kind in _ROLES:
                yield _said(_ROLES[kind], part.content)
            elif kind == "text":
                said.append({"type": "text", "text": part.content})
            elif kind.endswith("tool-call"):
                said.append({"type": "tool_call", "id": call_id, "name": part.tool_name, "arguments": part.args})
            elif kind == "builtin-tool-return":
                said.append({"type": "tool_result", "id": call_id, "content": part.content})
            elif kind == "tool-return" or (kind == "retry-prompt" and part.tool_name):
                failed = getattr(part, "outcome", "") != "success"
                content = "" if part.tool_name.startswith(messages.ANSWERING) else _readable(part.content)
                yield {"role": "tool", "tool_call_id": call_id, "content": content, "is_error": failed}
            elif kind == "compaction":
                yield {"type": kind}
        if said:
            yield {"role": "assistant", "content": said}


def _end_call(response: Any) -> None:
    if isinstance(run := current.get(), _Run):
        run.note(response)


_FRAMEWORK = models.Framework(_spelled, lambda: RECORDER.get(current.get()), _end_call)
