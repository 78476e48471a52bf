"""One invocation of a framework's agent: which agent of the run it is, and whether it is an agent at all."""

import weakref
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Hashable, Iterable, Iterator
from contextlib import aclosing, contextmanager, suppress
from contextvars import ContextVar, Token
from dataclasses import replace
from types import TracebackType
from typing import Any, Self

from opentelemetry import trace

from drift_otel import config, integrations
from drift_otel.gate.attempts import Attempts
from drift_otel.gate.policy import DEFAULT, Answer, Gate, Mode, Outcome, Unit
from drift_otel.gate.sentences.held import HeldEvents, Said
from drift_otel.gate.writes import WriteMode, Writes
from drift_otel.live import openings
from drift_otel.live.recorder import RECORDER, Session, current_agent, current_call
from drift_otel.live.values import answers
from drift_otel.runtime.finalizers import collecting, deferred
from drift_otel.runtime.generators import let_the_loop_run
from drift_otel.runtime.notices import OnReport
from drift_otel.runtime.pending import Pending

current: ContextVar["HookedRun | None"] = ContextVar("drift_otel_hooked_run", default=None)
_relayed: ContextVar["list[HookedRun] | None"] = ContextVar("drift_otel_relayed", default=None)
_stores: dict[int, object] = {}


class Adapter:
    """Every framework's adapter takes these options. They mean the same as for `@drift.agent` and for `instrument`."""

    def __init__(
        self,
        gate: Mode | None = None,
        *,
        release: Unit = "answer",
        allow_unchecked: bool = False,
        retries: int = 1,
        on_report: OnReport | None = None,
        writes: Iterable[str] | None = None,
        write_gate: WriteMode | None = None,
    ) -> None:
        self.writes = Writes.of(writes, write_gate, allow_unchecked)
        config.check_callback("on_report", on_report)
        self.gate = Gate.of(gate, release=release, allow_unchecked=allow_unchecked, retries=retries)
        self.on_report = on_report
        integrations.watch_imports()


def session_of(name: Hashable, framework: str, store: object = None) -> Session | None:
    """Two stores may use the same id for different conversations."""
    if name in (None, ""):
        return None
    if store is not None and id(store) not in _stores:
        weakref.finalize(store, _stores.pop, id(store), None)
    return Session(name, (framework, None if store is None else _stores.setdefault(id(store), object())))


class HookedRun(Attempts):
    """A run, or inside one a sub-agent. Called straight from a decorated function, it is that function's agent."""

    is_relayed = False
    """Whether the caller is streamed copies of the model's words, which cannot be edited or taken back."""
    _token: "Token[HookedRun | None] | None" = None

    def __init__(
        self, name: str, task: object, adapter: Adapter | None, session: Session | None, fault: str = ""
    ) -> None:
        outer, around, self._call, self.adapter = current_agent(), current.get(), current_call(), adapter
        gate, on_report = (adapter.gate, adapter.on_report) if adapter else (DEFAULT, None)
        is_nested = self._call is not None or (around is not None and around.agent is outer)
        self.is_own = outer is None or is_nested or gate.mode != "flag" or on_report is not None
        if outer is None or self.is_own:
            super().__init__(RECORDER.start_agent(name, task, gate=gate, on_report=on_report, session=session))
        else:
            super().__init__(outer)
            self.span = trace.INVALID_SPAN  # The host's current span stays so.
        if adapter and adapter.writes:
            self.agent.name_writes(adapter.writes)
        self.agent.guard.fault = self.agent.guard.fault or fault
        if session is not None and outer is not None and outer.parent is None and not is_nested:
            with outer.guard:
                openings.join(outer, session)
        if (begun := _relayed.get()) is not None and not begun:
            begun.append(self)
            self.relay()

    @property
    def last_words(self) -> str:
        """What a model last said, for this agent or for one inside it."""
        spoken = (step for step in reversed(self.agent.steps()) if step.kind in ("llm", "handoff"))
        return next((step.output for step in spoken if step.within(self.agent.path)), "")

    def read_output(self, output: object, edit: Callable[[str], Any] | None = None) -> Answer:
        """A framework's output. If that is only a part of the model's last reply, the whole reply."""
        if not isinstance(output, str):
            return answers.read(output)._replace(edit=None)
        if output.strip() in (words := self.last_words) and output.strip() != words.strip():
            return Answer(words)
        return Answer(output, edit=None if self.is_relayed else edit)

    def pause(self, shown: Iterable[str]) -> Answer | None:
        """What a run shows as it stops to wait. It is no answer, so it is withheld only if it fails."""
        answer = answers.with_asides(Answer(""), shown)
        if not answer.text:
            return None
        self.agent.gate = replace(self.agent.gate, retries=0, allow_unchecked=True)
        return answer

    def said(self, event: Any) -> Said | None:
        """The model's words in one event of the stream. None if it may hold the answer in some other form."""
        return None

    def holder(self) -> HeldEvents | None:
        return HeldEvents(self.said)

    def relay(self) -> None:
        self.is_relayed = True
        self.cannot_retry()

    @property
    def holds(self) -> bool:
        return self.is_own and super().holds

    def cannot_retry(self) -> None:
        if self.is_own:
            super().cannot_retry()

    def submit(self, answer: Answer | None) -> Pending[Outcome] | None:
        agent = self.agent
        if not self.is_own:
            return None
        took = (step.kind in ("tool", "source") and step.within(agent.path) for step in agent.steps())
        if self.adapter or agent.has_tools or agent.guard.fault or any(took):
            return super().submit(answer)
        if self._call is not None and answer:  # Without tools it is a model call, as of a guardrail or a summariser.
            self._call.heard += (answer.text,)
        agent.drop()
        return None

    def report_only(self, result: object) -> Pending[Outcome] | None:
        if self.is_own:
            return super().report_only(result)
        self.is_decided = True  # The decorated function's answer is the one that counts.
        return None

    @deferred
    def fail(self, error: BaseException) -> None:
        """A consumer that stops at the answer has had it, so it is audited all the same."""
        if isinstance(error, GeneratorExit) and not self.holds:
            self.report_only(self.items)
        elif self.is_own:
            super().fail(error)

    def __enter__(self) -> Self:
        self._token = None if collecting() else current.set(self)
        return super().__enter__()

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if self._token is not None and not collecting():
            with suppress(ValueError):
                current.reset(self._token)
        super().__exit__(kind, error, traceback)


@contextmanager
def relaying() -> Iterator[list[HookedRun]]:
    """For a stream that goes past its run's driver. The first run that begins in the block is put in the list."""
    begun: list[HookedRun] = []
    token = _relayed.set(begun)
    try:
        yield begun
    finally:
        _relayed.reset(token)


async def _after(first: Any, events: AsyncIterator[Any]) -> AsyncIterator[Any]:
    yield first
    async for event in events:
        yield event


async def held_back(events: AsyncIterator[Any]) -> AsyncGenerator[Any, None]:
    """The events of such a stream. Behind a gate, none passes until it is cleared or the run has ended well."""
    try:
        with relaying() as begun:
            held = [await anext(events)]
        if begun and begun[0].holds:
            run, first = begun[0], held.pop()
            async with aclosing(run.early_async(_after(first, events), held)) as early:
                async for event in early:
                    yield event
            held = run.rest(held)
        for event in held:
            yield event
            await let_the_loop_run()
        async for event in events:
            yield event
    except StopAsyncIteration:
        return
    finally:
        if isinstance(events, AsyncGenerator):
            await events.aclose()
