"""The OpenAI Agents SDK, through the run hooks that each of its runs is given."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from functools import cache, partial
from types import ModuleType
from typing import TYPE_CHECKING, Any

from drift_otel.conversation.values import parsed
from drift_otel.gate.policy import Answer, Blocked, Outcome
from drift_otel.gate.sentences.held import Said
from drift_otel.gate.writes import Refused
from drift_otel.integrations import hooking
from drift_otel.integrations.frameworks import callbacks
from drift_otel.integrations.frameworks.stores import agents_sessions
from drift_otel.integrations.models import openai_agents as models
from drift_otel.integrations.runs import Adapter, HookedRun, current, session_of
from drift_otel.live.recorder import RECORDER, current_call
from drift_otel.live.values import answers
from drift_otel.live.wrappers.functions import Invocation
from drift_otel.runtime.generators import let_the_loop_run
from drift_otel.runtime.pending import Pending

if TYPE_CHECKING:
    from drift_otel.model.report import Report

_PAUSED = object()
_GUARDRAIL_CHECK = "validate_output_guardrails_with_server_managed_conversation"


def install(target: ModuleType) -> str:
    if not hasattr(target, "OutputGuardrailTripwireTriggered"):  # Many programs have a package of this name.
        return ""
    hooking.patch(target.run.AgentRunner, "run", partial(_enter, target, _run), always=True)
    hooking.patch(target.run.AgentRunner, "run_streamed", partial(_enter, target, _run_streamed), always=True)
    hooking.patch(target.tool, "maybe_invoke_function_tool_failure_error_function", _tool_raised)
    models.install(target)
    execution = target.run_internal.tool_execution
    invoked = partial(_invoke_tool, target.tool._FunctionToolInvocationResult)
    hooking.patch(execution, "_invoke_function_tool_with_metadata", invoked)
    for module in (target.run, target.run_internal.run_loop):
        if hasattr(module, _GUARDRAIL_CHECK):
            hooking.patch(module, _GUARDRAIL_CHECK, _check_guardrails, always=True)
    hooking.require(target, "RunResultStreaming.run_loop_task", "lifecycle.RunHooksBase")
    return "OpenAI Agents SDK"


def _enter(sdk: ModuleType, run: Callable[..., Any], invocation: Invocation) -> Any:
    agent = hooking.named(invocation).get("starting_agent")
    listed = _guardrails(agent, invocation.kwargs.get("run_config"))
    adapter = next((guardrail for guardrail in listed if isinstance(guardrail, Adapter)), None)
    return run(sdk, invocation, adapter) if adapter or hooking.is_wanted() else invocation()


def _guardrails(*owners: object) -> list[object]:
    return [guardrail for owner in owners for guardrail in getattr(owner, "output_guardrails", None) or ()]


def _check_guardrails(invocation: Invocation) -> Any:
    """The SDK refuses guardrails where the provider holds the conversation. Ours only brings the hooks."""
    listed = _guardrails(*invocation.args, *invocation.kwargs.values())
    return None if all(isinstance(guardrail, Adapter) for guardrail in listed) else invocation()


async def _run(sdk: ModuleType, invocation: Invocation, adapter: Adapter | None) -> Any:
    """The answer is judged in `on_agent_end`, before a session stores it. An error handler's comes without the hook."""
    with _Run(sdk, invocation, adapter) as run:
        try:
            result = await _attempts(run, invocation)
        finally:
            if run.was_sent_back and (session := invocation.kwargs.get("session")) is not None:
                await agents_sessions.take_drafts_out(session)
    if run.was_sent_back and isinstance(result.input, list):
        result.input = agents_sessions.without_drafts(result.input)
    if run.outcome and run.outcome.action == "edit":
        result.final_output = run.outcome.text
    return result


async def _attempts(run: "_Run", invocation: Invocation) -> Any:
    while True:
        try:
            result = await run.with_hooks(invocation)()
        finally:
            run.end_calls()
        if not run.feedback:
            await run.decide_async(_PAUSED if result.interruptions else result.final_output)
        if not run.feedback:
            return result
        invocation, run.feedback, run.was_sent_back = _again(invocation, result, run.feedback), "", True


def _run_streamed(sdk: ModuleType, invocation: Invocation, adapter: Adapter | None) -> Any:
    with _Run(sdk, invocation, adapter) as run:
        run.relay()
        result = run.with_hooks(invocation)()
    events = result.stream_events

    def end(task: "asyncio.Task[None]") -> None:
        run.end_calls()
        if not run.is_decided and (error := asyncio.CancelledError() if task.cancelled() else task.exception()):
            run.fail(error)

    async def gated() -> AsyncIterator[Any]:
        try:
            async with aclosing(run.early_async(events(), run.items) if run.holds else events()) as passing:
                async for event in passing:
                    yield event
        except Exception as error:  # The stream raises some errors that the loop's task does not, such as `max_turns`.
            if not run.is_decided:
                run.fail(error)
            raise
        await run.decide_async(_PAUSED if result.final_output is None else result.final_output)
        rest, run.items = run.rest(run.items), []
        for event in rest:
            yield event
            await let_the_loop_run()

    result.run_loop_task.add_done_callback(end)
    result.stream_events = gated
    return result


def _again(invocation: Invocation, result: Any, feedback: str) -> Invocation:
    """A session or the provider may hold the turns so far."""
    options, told = invocation.kwargs, {"role": "user", "content": feedback}
    changes = {"starting_agent": result.last_agent, "input": [told]}
    if options.get("previous_response_id") or options.get("auto_previous_response_id"):
        changes["previous_response_id"] = result.last_response_id
    elif options.get("session") is None and not options.get("conversation_id"):
        changes["input"] = [*result.to_input_list(), told]
    return hooking.replacing(invocation, **changes)


async def _invoke_tool(result_type: Any, invocation: Invocation) -> Any:
    """What stands in for a call is marked as the SDK's own, so that the tool's output schema does not apply to it."""
    call_id = getattr(invocation.kwargs.get("context"), "tool_call_id", None)
    try:
        instead = await callbacks.hold_tool_async((current.get(), call_id))
        return result_type(instead.result, True) if instead else await invocation()
    except Refused as refused:
        return result_type(refused.feedback, True)


async def _tool_raised(invocation: Invocation) -> Any:
    """The SDK turns the exception into a text, which its hooks get as they do any result."""
    _note_failure()
    error = invocation.kwargs.get("error")
    return error.feedback if isinstance(error, Refused) else await invocation()


async def _mcp_tool(invocation: Invocation) -> Any:
    result = await invocation()
    if getattr(result, "is_error", None) or getattr(result, "isError", None):
        _note_failure()
    return result


def _note_failure() -> None:
    if isinstance(run := current.get(), _Run) and (call := current_call()):
        run.failed.add(call.call_id)


class _Run(HookedRun):
    def __init__(self, sdk: ModuleType, invocation: Invocation, adapter: Adapter | None) -> None:
        given = hooking.named(invocation)
        store, task = given.get("session"), given.get("input")
        name = getattr(store, "session_id", None) or given.get("conversation_id")
        path = str(getattr(store, "db_path", ""))
        session = session_of(name, f"Agents SDK {path}", store if path == ":memory:" else None)
        self._store, self._sdk, self._speaker = store, sdk, given.get("starting_agent")
        task = task if isinstance(task, str | list) else ""
        super().__init__(getattr(self._speaker, "name", ""), task, adapter, session)
        self.failed: set[str] = set()
        self._open: list[object] = []
        self._reply: list[Any] = []
        self._with_calls: list[str] = []
        self.was_sent_back = False

    def with_hooks(self, invocation: Invocation) -> Invocation:
        theirs = invocation.kwargs.get("hooks")
        base = self._sdk.lifecycle.RunHooksBase
        if theirs is not None and not isinstance(theirs, base):
            return invocation  # The SDK refuses it, in its own words.
        return hooking.replacing(invocation, hooks=_hooks_class(base)(self, theirs or base()))

    def end_calls(self) -> None:
        """The SDK has no hook for a call that ends the run with an exception."""
        while self._open:
            RECORDER.fail(self._open.pop(), RuntimeError("the call did not finish"))

    def report_only(self, result: object) -> Pending[Outcome] | None:
        is_gated_outside = not self.is_own and self.agent.gate.holds_streams
        if is_gated_outside and self._store is not None and self._said and not self.is_decided:
            self.keep_in_step(agents_sessions.StoredReply(self._store, self._said, self.agent.attempts + 1))
        return super().report_only(result)

    def answer(self, output: object) -> Answer | None:
        beside = self._with_calls if self.is_relayed else []
        if output is _PAUSED:
            return self.pause([*beside, self._said])
        return answers.with_asides(self.read_output(output, partial(self._put, output)), beside)

    @property
    def _said(self) -> str:
        """The text in the model's last reply."""
        return "".join(
            getattr(part, "text", "") for item in self._reply if item.type == "message" for part in item.content
        )

    def said(self, event: Any) -> Said:
        kind = getattr(getattr(event, "data", None), "type", "")
        is_text = kind == "response.output_text.delta"
        return Said(event.data.delta) if is_text else Said(ends_turn=kind == "response.completed")

    def _put(self, output: object, edited: str) -> str:
        for part in (part for item in self._reply for part in getattr(item, "content", None) or ()):
            if getattr(part, "text", None) == output:
                part.text = edited
        return edited

    def withheld(self, report: "Report") -> Any:
        if self.adapter is None:
            raise Blocked(report)
        found = self._sdk.GuardrailFunctionOutput(report, tripwire_triggered=True)
        tripped = self._sdk.OutputGuardrailResult(self.adapter, report.answer, self._speaker, found)
        raise self._sdk.OutputGuardrailTripwireTriggered(tripped) from Blocked(report)

    def on_llm_start(self, _: object, agent: Any, system_prompt: str | None, input_items: list[object]) -> None:
        for server in agent.mcp_servers:
            hooking.patch_class_of(server, "call_tool", _mcp_tool)
        told = [{"role": "system", "content": system_prompt}] if system_prompt else []
        model = agent.model if isinstance(agent.model, str) else getattr(agent.model, "model", "")
        has_tools = bool(agent.tools or agent.mcp_servers or agent.handoffs)
        self._open.append(self)
        callbacks.start_model(self, str(model), lambda: [*told, *input_items], has_tools)

    def on_llm_end(self, _: object, __: object, response: Any) -> None:
        self._reply = response.output
        if any(item.type.endswith("_call") for item in self._reply):
            self._with_calls.append(self._said)
        callbacks.end_model(self, lambda: (response.output, response.usage))

    def on_tool_start(self, context: Any, _: object, tool: Any) -> None:
        """Other kinds of tool have no id here. Their results are read from the next prompt."""
        if call_id := getattr(context, "tool_call_id", None):
            self._open.append((self, call_id))
            callbacks.start_tool((self, call_id), tool.name, parsed(context.tool_arguments), call_id)

    def on_tool_end(self, context: Any, _: object, __: object, result: object) -> None:
        call_id = getattr(context, "tool_call_id", None)
        callbacks.end_tool((self, call_id), lambda: (result, call_id in self.failed))


@cache
def _hooks_class(base: type) -> type:
    """Run hooks that call ours and then the program's.

    Ours run as the hook is called, not as it is awaited. The SDK awaits hooks in tasks of their own, where a call
    could not be made the current one.
    """

    def __init__(self: Any, run: _Run, theirs: object) -> None:
        self.run, self.theirs = run, theirs

    def hook(name: str) -> Callable[..., Any]:
        def both(self: Any, *args: Any, **kwargs: Any) -> Any:
            if ours := getattr(self.run, name, None):
                with self.run.agent.guard:
                    ours(*args, **kwargs)
            return getattr(self.theirs, name)(*args, **kwargs)

        return both

    async def on_agent_end(self: Any, context: object, agent: object, output: object) -> None:
        await self.theirs.on_agent_end(context, agent, await self.run.decide_async(output))

    hooks = {name: hook(name) for name, _ in inspect.getmembers(base, inspect.iscoroutinefunction)}
    return type("DriftHooks", (base,), {**hooks, "__init__": __init__, "on_agent_end": on_agent_end})
