"""The threads that audit, behind a bounded backlog."""

import contextvars
import os
import queue
import threading
from collections import deque
from collections.abc import Callable, Hashable

from drift_otel.live.guard import Guard

Job = Callable[[], object]


class Workers:
    """Runs each lane's jobs in order, and different lanes side by side.

    The threads are daemons, unlike an executor's, so that a judge which hangs cannot hold up the host's exit.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.backlog = self._most_threads = 0
        self._changed = threading.Condition()
        self._lanes: dict[Hashable, deque[Job]] = {}
        self._ready: queue.SimpleQueue[Hashable] = queue.SimpleQueue()
        self._threads: set[threading.Thread] = set()

    def submit(self, lane: Hashable, job: Job, threads: int, backlog: int) -> bool:
        """False if the backlog is full."""
        if threading.current_thread() in self._threads:
            job()  # A callback started a run of its own, and would wait for the very thread that it is on.
            return True
        with self._changed:
            if self.backlog >= backlog:
                return False
            self._most_threads = max(self._most_threads, threads)
            if len(self._threads) < min(self._most_threads, len(self._lanes) + 1):
                thread = threading.Thread(target=self._work, name="drift-otel-audit", daemon=True)
                thread.start()
                self._threads.add(thread)
            self.backlog += 1
            if lane not in self._lanes:
                self._lanes[lane] = deque()
                self._ready.put(lane)
            self._lanes[lane].append(job)
        return True

    def drain(self, seconds: float) -> bool:
        """Waits until nothing is left to do. False if the time ran out."""
        with self._changed:
            return self._changed.wait_for(lambda: not self.backlog, seconds)

    def _work(self) -> None:
        while True:
            self._take(self._ready.get())

    def _take(self, lane: Hashable) -> None:
        with self._changed:
            job = self._lanes[lane].popleft()
        try:
            with Guard("auditing"):
                contextvars.Context().run(job)
        except BaseException:  # A callback's `SystemExit` must not cost us the thread.
            pass
        with self._changed:
            self.backlog -= 1
            if self._lanes[lane]:
                self._ready.put(lane)
            else:
                del self._lanes[lane]
            self._changed.notify_all()


WORKERS = Workers()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=WORKERS.reset)
