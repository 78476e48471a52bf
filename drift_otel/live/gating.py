"""Runs a decorated agent and acts on the decision, whatever kind of function it is."""

import inspect
import weakref
from collections.abc import AsyncGenerator, Callable, Generator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from drift_otel import config
from drift_otel.live import answers, replies
from drift_otel.live.agents import Agent
from drift_otel.live.audits import Pending
from drift_otel.live.gate import Blocked, Gate, feedback, findings
from drift_otel.live.generators import relay, relay_async
from drift_otel.live.guard import Guard
from drift_otel.live.scope import current_agent
from drift_otel.live.wrapping import Invocation, Target

if TYPE_CHECKING:
    from drift_otel.model.report import Report

_QUESTIONS = ("question", "task", "query", "prompt", "messages", "input")
_FEEDBACK = "feedback"


@dataclass(frozen=True, slots=True)
class Gatekeeper:
    target: Target
    gate: Gate
    question: str | Callable[..., object] | None
    answer: Callable[[Any], object] | None
    on_block: "Callable[[Report], Any] | None"
    append_findings: bool = False
    takes_default_gate: bool = False
    run_id: str = ""

    def __call__(self, function: Any, instance: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self.takes_default_gate and config.default_gate != "flag" and current_agent() is None:
            gate = replace(self.gate, mode=config.default_gate, wait=None)
            return replace(self, gate=gate, takes_default_gate=False)(function, instance, args, kwargs)
        call, style = Invocation(function, instance, args, kwargs), self.target.style
        if self._repeats(call):
            return call()
        if style == "coroutine":
            return self._run_async(call)
        if style != "plain":
            return self._stream(call, call())
        agent = self._begin(call)
        with agent:
            result = call()
        if inspect.iscoroutine(result):
            return self._run_async(call, agent, result)
        if answers.is_stream(result):
            return self._returned_stream(call, result, agent)
        while (report := self._wait(agent, self._submit(agent, result))) and agent.open:
            with agent:
                result = self._revised(agent, call, report)()
        return self._release(result, report)

    async def _run_async(self, call: Invocation, agent: Agent | None = None, started: Any = None) -> Any:
        agent = agent or self._begin(call)
        with agent:
            result = await (started or call())
        if answers.is_stream(result):
            agent.gate = replace(agent.gate, retries=0)  # Calling again would give a coroutine, not a stream.
            return self._returned_stream(call, result, agent)
        while (report := await self._wait_async(agent, self._submit(agent, result))) and agent.open:
            with agent:
                result = await self._revised(agent, call, report)()
        released = self._release(result, report)
        return await released if released is not result and inspect.isawaitable(released) else released

    def _returned_stream(self, call: Invocation, stream: Any, agent: Agent) -> Any:
        items = self._stream(call, answers.as_generator(stream), agent)
        weakref.finalize(items, _abandon, agent).atexit = False
        return answers.in_place_of(stream, items)

    def _stream(self, call: Invocation, inner: Any, begun: Agent | None = None) -> Any:
        """Under `flag` the items pass as they come. Under any other gate none passes before the decision."""
        items: list[Any] = []

        def begin() -> Agent:
            return begun or self._begin(call)

        def take(_: Agent, item: object) -> None:
            items.append(item)

        if inspect.isasyncgen(inner):
            if self.gate.mode != "flag" or self.append_findings:
                return self._hold_async(call, inner, begin)
            return relay_async(inner, begin, take, lambda a: self._wait_async(a, self._submit(a, items, True)))
        if self.gate.mode != "flag" or self.append_findings:
            return self._hold(call, inner, begin)
        return relay(inner, begin, take, lambda a: self._wait(a, self._submit(a, items, True)))

    def _hold(self, call: Invocation, inner: Any, begin: Callable[[], Agent]) -> Generator[Any, Any, Any]:
        agent, returned = begin(), []

        def keeping_return() -> Generator[Any, Any, None]:
            returned.append((yield from inner))

        with agent:
            items = list(keeping_return())
        while (report := self._wait(agent, self._submit(agent, items, True))) and agent.open:
            with agent:
                inner = self._revised(agent, call, report)()
                items = list(keeping_return())
        if report and self.gate.withholds(report):
            yield self._release(None, report)
            return None
        for item in items + self._appendix(items, report):  # noqa: UP028 - a list's iterator has no `send`.
            yield item
        return returned[-1]

    async def _hold_async(self, call: Invocation, inner: Any, begin: Callable[[], Agent]) -> AsyncGenerator[Any, Any]:
        agent = begin()
        with agent:
            items = [item async for item in inner]
        while (report := await self._wait_async(agent, self._submit(agent, items, True))) and agent.open:
            with agent:
                items = [item async for item in self._revised(agent, call, report)()]
        if report and self.gate.withholds(report):
            replacement = self._release(None, report)
            yield await replacement if inspect.isawaitable(replacement) else replacement
            return
        for item in items + self._appendix(items, report):
            yield item

    def _repeats(self, call: Invocation) -> bool:
        """Whether this is the invocation in progress, seen again through a second decorator that adds no gate."""
        outer = current_agent()
        if outer is None or self.gate != Gate():
            return False
        keeper, identities = outer.notes.get("invocation", (self, None))
        return keeper.target is not self.target and identities == self._identities(call)

    def _identities(self, call: Invocation) -> list[int]:
        return [id(value) for value in (self.target.original, call.instance, *call.args, *call.kwargs.values())]

    def _begin(self, call: Invocation) -> Agent:
        guard, gate = Guard("picking the question"), self.gate
        asked: object = ""
        with guard:
            name, asked = self._asked(call)
            if gate.mode == "revise" and name is None and _FEEDBACK not in self.target.parameters:
                gate = replace(gate, retries=0)
        agent = Agent(self.target.name, asked, gate=gate, run_id=self.run_id)
        agent.notes["invocation"] = self, self._identities(call)
        agent.recording.guard.fault = agent.recording.guard.fault or guard.fault
        return agent

    def _asked(self, call: Invocation) -> tuple[str | None, object]:
        """The question, and the parameter that holds it if feedback can be added there."""
        if callable(self.question):
            bound = () if call.instance is None or self.target.is_bound else (call.instance,)
            return None, self.question(*bound, *call.args, **call.kwargs)
        named = {name: value for name, value in self.target.named(call).items() if name != _FEEDBACK}
        if self.question:
            named = {self.question: named.get(self.question, self.target.default(self.question))}
        for name in [*(name for name in _QUESTIONS if name in named), *named]:
            if name != "args" and (isinstance(named[name], str) or replies.is_conversation(named[name])):
                return name, named[name]
        first = next((named[name] for name in _QUESTIONS if name in named), None)
        return None, _field(first or next(iter(named.values()), ""), _QUESTIONS)

    def _revised(self, agent: Agent, call: Invocation, report: "Report") -> Invocation:
        with agent.recording.guard:
            if _FEEDBACK in self.target.parameters:
                return self.target.replacing(call, _FEEDBACK, feedback(report))
            name, asked = self._asked(call)
            if name and isinstance(asked, str):
                return self.target.replacing(call, name, f"{asked}\n\n{feedback(report)}")
            if name and isinstance(asked, list | tuple):
                return self.target.replacing(call, name, [*asked, {"role": "user", "content": feedback(report)}])
        return call

    def _submit(self, agent: Agent, result: Any, streamed: bool = False) -> Pending:
        text = gap = ""
        with agent.recording.guard:
            if self.answer is not None:
                text, gap = replies.said(self.answer(result))
            elif streamed:
                text, gap = answers.joined(result)
            else:
                text, gap = replies.said(_field(result, ("answer", "final_answer", "final_output")))
        return agent.end(text, gap)

    def _wait(self, agent: Agent, pending: Pending) -> "Report | None":
        try:
            return pending.wait() if self.gate.waits(agent.parent is None) else None
        except BaseException as error:
            agent.fail(error)
            raise

    async def _wait_async(self, agent: Agent, pending: Pending) -> "Report | None":
        try:
            return await pending.wait_async() if self.gate.waits(agent.parent is None) else None
        except BaseException as error:
            agent.fail(error)
            raise

    def _release(self, result: Any, report: "Report | None") -> Any:
        if report is not None and self.gate.withholds(report):
            if self.on_block is None:
                raise Blocked(report)
            return self.on_block(report)
        appendix = self._appendix([result], report)
        return result + appendix[0] if appendix else result

    def _appendix(self, items: list[Any], report: "Report | None") -> list[str]:
        if self.append_findings and report and report.decision != "pass" and all(isinstance(i, str) for i in items):
            with Guard("appending findings"):
                return [f"\n\n{findings(report)}"]
        return []


def _field(value: object, names: tuple[str, ...]) -> object:
    """The field of a dict or a record that has one of the names, or else the whole value."""
    fields = value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
    return next((fields[name] for name in names if fields.get(name) is not None), value)


def _abandon(agent: Agent) -> None:
    """Ends an agent whose stream was dropped before its first item was asked for."""
    if not agent.attempts:
        agent.fail(GeneratorExit())
