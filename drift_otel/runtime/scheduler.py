"""Decides which audit runs, and when it must stop.

An audit asks `proceed` between small units of work, and is paused there while a more urgent one runs. `lanes` has the
rules of the order.
"""

import contextvars
import itertools
import math
import queue
import threading
import time
from collections.abc import Callable, Hashable
from contextlib import suppress

from drift_otel import forks
from drift_otel.judges.lazy import before_waiting, is_waiting
from drift_otel.runtime.guard import Guard
from drift_otel.runtime.lanes import Job, Lane, Order

_TURN = 0.01
"""Seconds that an audit runs before it offers its place to another."""
_SILENCE = 0.1
"""Seconds without a call to `proceed`, for each running audit, after which one no longer holds its place."""
_REVIEW_EACH = 0.0002
"""Seconds between reviews, for each audit in the queue. A long queue takes longer to go through."""
_MOST_IDLE_THREADS = 4

after_judging: contextvars.ContextVar[Callable[[bool], None]] = contextvars.ContextVar("drift_otel_after_judging")
"""A job calls it, with whether it did its work in full, before it publishes. Its judge can then serve another."""


class Scheduler:
    """Its threads are daemons, unlike an executor's, so that a judge which hangs cannot hold up the host's exit."""

    def __init__(self) -> None:
        self.after_fork()
        forks.renew_in_child(self)

    def after_fork(self) -> None:
        self.backlog = self._idle_threads = 0
        self._is_started = False
        self._changed = threading.Condition()
        self._numbers = itertools.count()
        self._order = Order()
        self._next_review = -math.inf
        self._lanes: dict[Hashable, Lane] = {}
        self._waiting: set[Lane] = set()
        self._running: set[Lane] = set()
        self._starting: queue.SimpleQueue[Lane] = queue.SimpleQueue()

    def start(self) -> None:
        """May be called ahead of need, because Python 3.12 starts no thread at exit."""
        with self._changed:
            if not self._is_started:
                self._add_thread()
                threading.Thread(target=self._watch, name="drift-otel-scheduler", daemon=True).start()
                self._is_started = True

    def submit(self, key: Hashable, job: Job, backlog: int) -> None:
        """If the backlog is full, an awaited job takes the place of the newest that is neither awaited nor begun."""
        self.start()
        with self._changed:
            shed = None if self.backlog < backlog else (job.awaited and self._make_room()) or job
            if shed is not job:
                if key not in self._lanes:
                    self._lanes[key] = Lane(key, next(self._numbers))
                    self._waiting.add(self._lanes[key])
                self._lanes[key].jobs.append(job)
                self._lanes[key].set_deadline()
                self._order.expect(self._lanes[key])
                self.backlog += 1
                self._changed.notify_all()
        if shed is not None:
            shed.shed()

    def drain(self, seconds: float) -> bool:
        """Waits until nothing is left to do. False if the time ran out."""
        with self._changed:
            return self._changed.wait_for(lambda: not self.backlog, seconds)

    def _make_room(self) -> Job | None:
        for lane in reversed(self._lanes.values()):
            if not lane.jobs[-1].awaited and (len(lane.jobs) > 1 or (lane.began is None)):
                job = lane.jobs.pop()
                self._after_removal(lane)
                return job
        return None

    def _after_removal(self, lane: Lane) -> None:
        self.backlog -= 1
        lane.set_deadline()
        if not lane.jobs:
            del self._lanes[lane.key]
            self._waiting.discard(lane)

    def _watch(self) -> None:
        """Starts new audits, and notices those that have fallen silent or overdue."""
        with self._changed:
            while True:
                self._give_turns()
                self._changed.wait(2 * _TURN if self._waiting else None)

    def _give_turns(self) -> None:
        now = time.monotonic()
        if now >= self._next_review:
            self._order.review(self._waiting, now)
            self._next_review = now + max(_TURN, _REVIEW_EACH * len(self._waiting))
        while lane := self._order.next(self._waiting, now):
            busy = sum(now - other.running_since < _SILENCE * len(self._running) for other in self._running)
            if busy >= lane.jobs[0].at_once and not lane.is_overdue(now):
                return
            if lane.thread is None:
                try:
                    if not self._idle_threads:
                        self._add_thread()
                except RuntimeError:  # The process can have no more threads. Those that are paused must go on.
                    if not (paused := [other for other in self._waiting if other.thread is not None]):
                        return
                    lane = paused[0]
                else:
                    self._idle_threads -= 1
                    self._order.begin(lane, now)
                    self._starting.put(lane)
            self._waiting.remove(lane)
            self._running.add(lane)
            lane.running_since = now
            lane.turn.set()

    def _add_thread(self) -> None:
        threading.Thread(target=self._work, name="drift-otel-audit", daemon=True).start()
        self._idle_threads += 1

    def _work(self) -> None:
        is_needed = True
        while is_needed:
            is_needed = self._run_first_job(self._starting.get())

    def _run_first_job(self, lane: Lane) -> bool:
        with self._changed:
            job, lane.thread = lane.jobs[0], threading.get_ident()

        def proceed() -> bool:
            is_working = threading.get_ident() == lane.thread and not is_waiting.get()
            if is_working and time.monotonic() - lane.running_since >= _TURN:
                self._give_way(lane, needs_another_turn=True)
                lane.turn.wait()
            return time.monotonic() < lane.deadline and lane.used < job.seconds

        def judged(is_whole: bool) -> None:
            with self._changed:
                now = time.monotonic()
                if lane in self._running:
                    lane.used, lane.running_since = lane.used + now - lane.running_since, now
                self._order.judged(lane, now, is_whole)

        context = contextvars.Context()
        context.run(after_judging.set, judged)
        context.run(before_waiting.set, lambda: self._give_way(lane, needs_another_turn=False))
        with suppress(BaseException), Guard("auditing"):  # A callback's `SystemExit` must not cost us the thread.
            if lane.is_refused and job.refuse:
                context.run(job.refuse)
            else:
                context.run(job.run, proceed)
        with self._changed:
            is_needed = self._idle_threads < _MOST_IDLE_THREADS
            self._idle_threads += is_needed
            lane.thread = None
            self._stop_clock(lane)
            self._order.end(lane, time.monotonic())
            lane.jobs.popleft()
            self._after_removal(lane)
            self._give_way(lane, needs_another_turn=bool(lane.jobs))
        return is_needed

    def _give_way(self, lane: Lane, needs_another_turn: bool) -> None:
        with self._changed:
            self._stop_clock(lane)
            if needs_another_turn:
                lane.turn.clear()
                self._waiting.add(lane)
            self._give_turns()
            if self._waiting or not self.backlog:
                self._changed.notify_all()

    def _stop_clock(self, lane: Lane) -> None:
        if lane in self._running:
            self._running.remove(lane)
            lane.used += time.monotonic() - lane.running_since
            lane.running_since = -math.inf


SCHEDULER = Scheduler()
