"""One audit of a live run, from the moment that it is asked for until what follows from it is known."""

import asyncio
import os
import threading
import time
import weakref
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from drift_otel import config
from drift_otel.config import Settings
from drift_otel.export.metrics import Cause, Metrics
from drift_otel.judges import downloads
from drift_otel.judges.lazy import before_waiting
from drift_otel.model.run import Run
from drift_otel.runtime import rollout, runner
from drift_otel.runtime.costs import Kind, fourfolds
from drift_otel.runtime.finalizers import collecting
from drift_otel.runtime.guard import EXPORTING, Guard, warn_once
from drift_otel.runtime.lanes import Job, Proceed
from drift_otel.runtime.scheduler import SCHEDULER, after_judging

if TYPE_CHECKING:
    from drift_otel.model.report import Report

T = TypeVar("T")

_AT_ONCE_ON_CPU = 1
"""More would take turns at the interpreter lock with the host's event loop, and finish no sooner."""
_AT_ONCE_ON_NETWORK = 16
"""For a user's own judge, which keeps its turn while it waits."""
_SMALL = 250
"""Characters of text to judge. Forty of evidence count as one."""
_OFF = "drift-otel is switched off."

_under_way: "dict[int, weakref.ref[Pending[Any]]]" = {}
"""Not a `WeakSet`, which one thread cannot copy while others add to it."""


class Pending(Generic[T]):
    """An audit under way. It always ends in a report, which is `unchecked` if anything goes wrong.

    `decide` turns that report into the result that waiters get, and `publish` is given the result before they are.
    """

    def __init__(
        self,
        run: Run,
        settings: Settings,
        decide: "Callable[[Report], T]",
        publish: "Callable[[T, Pending[T]], None]",
        metrics: Metrics | None = None,
    ) -> None:
        self.run = run
        self.asked_at = time.time_ns()
        self.seconds = 0.0
        self._settings, self._decide, self._publish = settings, decide, publish
        self._metrics = metrics or Metrics(settings.meter_provider, "", settings.mode)
        self._queued: list[float] = []
        """When it joined the backlog, until it leaves."""
        self._cause: Cause | None = None
        self._result: T | None = None
        self._is_wanted = True
        self._deciding = threading.Lock()
        self._published: Future[None] = Future()
        self._published.set_running_or_notify_cancel()  # A waiter that is cancelled does not cancel the audit.

    def start(self, lane: Hashable, audit: "Callable[[Proceed], Report]", final: bool, awaited: bool) -> None:
        """Audits in one lane go in order. A handoff that nobody waits for is shed first: the final audit covers it."""
        settings, guard = self._settings, Guard("starting an audit")
        if not settings.is_off:
            with EXPORTING:
                self._metrics.queued(1)
                self._queued.append(time.perf_counter())
            _under_way[id(self)] = weakref.ref(self)
        if settings.is_off:  # Asked again, as the switch may have come before this was listed.
            self.skip(_OFF)
            return
        room = settings.backlog if final or awaited else (settings.backlog + 1) // 2

        def shed() -> None:
            reason = f"The audit was shed: {room} others were already waiting."
            effect = "Such runs are unchecked" if final or awaited else "Such handoffs wait for the final audit"
            warn_once(effect, f"drift-otel: {reason} {effect}; see configure(backlog=...).")
            self._lose("shed", reason)

        def refuse() -> None:
            reason = f"The audit was not begun: those ahead of it would use up its timeout of {settings.timeout:g} s."
            warn_once("refused", f"drift-otel: {reason} Such runs are unchecked.")
            self._lose("refused", reason)

        with guard:
            gives_way = settings.judge.is_keyless or settings.judge.most_requests
            at_once = _AT_ONCE_ON_CPU if gives_way else _AT_ONCE_ON_NETWORK
            seconds = runner.working_seconds(settings.timeout)
            job = Job(partial(self._run, audit), shed, seconds, awaited, at_once, self._kind(), refuse)
            SCHEDULER.submit(lane, job, room)
        if guard.fault:
            self.give_up(runner.failure(guard))

    def cancel(self) -> None:
        """Stops the audit, for a caller that has gone and whose agent has been reported as failed."""
        self._is_wanted = False
        self._leave_backlog()

    def skip(self, reason: str) -> T:
        """Ends with no audit. Whatever was held is released."""
        self.cancel()
        return self.settle(runner.not_audited(self.run, self._settings.judge, reason))

    def let_go(self) -> None:
        if self._settings.is_off:
            self.skip(_OFF)

    def wait(self) -> T:
        before_waiting.get()()  # A callback of one audit may be waiting for another.
        began = time.perf_counter()
        with suppress(TimeoutError):
            self._published.result(self._settings.timeout)
        return self._in_time(began)

    async def wait_async(self) -> T:
        try:
            published = asyncio.wrap_future(self._published, loop=asyncio.get_running_loop())
        except RuntimeError:
            return self.wait()  # Some other library than asyncio drives this coroutine.
        began = time.perf_counter()
        try:
            await asyncio.wait([published], timeout=self._settings.timeout)
        finally:
            if not collecting():
                published.cancel()
        return self._in_time(began)

    def give_up(self, reason: str) -> T:
        self.let_go()
        return self._result or self.settle(runner.unchecked(self.run, self._settings.judge, reason))

    def settle(self, report: "Report") -> T:
        """The first report to arrive is the one that counts."""
        if self._settings.is_off:
            report = runner.not_audited(self.run, self._settings.judge, _OFF)
        result = self._decide(rollout.labelled(report, self._settings))
        with self._deciding:
            if self._result is not None:
                return self._result
            self._result = result
        self._leave_backlog()
        if self._cause and not self._settings.is_off:
            with EXPORTING:
                self._metrics.lost(self._cause)
        try:
            with Guard("publishing a report"):
                self._publish(result, self)
        finally:
            self._published.set_result(None)
        return result

    def _in_time(self, waiting_since: float) -> T:
        if self._is_wanted:
            with EXPORTING:
                self._metrics.delayed(time.perf_counter() - waiting_since)
        return self._lose("timeout", f"The audit took longer than the timeout of {self._settings.timeout:g} s.")

    def _lose(self, cause: Cause, reason: str) -> T:
        self._cause = self._cause or cause
        return self.give_up(reason + (downloads.as_cause() if self._settings.judge.is_keyless else ""))

    def _leave_backlog(self) -> None:
        _under_way.pop(id(self), None)
        with EXPORTING, suppress(IndexError):  # `pop` is atomic, so it leaves only once.
            self._queued.pop()
            self._metrics.queued(-1)

    def _goes_on(self, proceed: Proceed) -> bool:
        if self._is_wanted and not proceed():
            self._cause = "timeout"
        return self._is_wanted and self._cause is None

    def _run(self, audit: "Callable[[Proceed], Report]", proceed: Proceed) -> None:
        if self._result is not None or not self._is_wanted:
            return
        began = time.perf_counter()
        with EXPORTING:
            for since in self._queued:
                self._metrics.waited(began - since)
        report = audit(partial(self._goes_on, proceed))
        self.seconds = time.perf_counter() - began
        after_judging.get()(self._is_wanted and report.decision != "unchecked")
        self.settle(report)

    def _kind(self) -> Kind:
        judge, steps = self._settings.judge, self.run.steps
        has_model = judge.name == "auto" and any(step.kind == "llm" for step in steps)
        judged = len(steps[-1].output or steps[-1].input) if steps else 0
        size = judged + sum(len(step.output) for step in steps) / 40
        return Kind(judge.name, has_model or not judge.is_keyless, fourfolds(size / _SMALL), judge.most_requests)


def _let_all_go() -> None:
    for reference in _under_way.copy().values():
        if (pending := reference()) is not None:
            pending.let_go()


config.when_switched_off.append(_let_all_go)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_under_way.clear)
