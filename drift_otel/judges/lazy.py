"""A judge or a model that is set up when it is first needed."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Generic, TypeVar

from drift_otel import forks
from drift_otel.errors import JudgeError

T = TypeVar("T")

_FIRST_PAUSE, _LONGEST_PAUSE = 60.0, 3600.0

before_waiting: ContextVar[Callable[[], None]] = ContextVar("drift_otel_before_waiting", default=lambda: None)
"""Lets other audits run while this one waits for a download."""
is_waiting = ContextVar("drift_otel_is_waiting", default=False)


@contextmanager
def waiting() -> Iterator[None]:
    """For a wait that looks at the time now and then. The audit asks for no turn until the block ends."""
    before_waiting.get()()
    token = is_waiting.set(True)
    try:
        yield
    finally:
        is_waiting.reset(token)


class Lazy(Generic[T]):
    """Calls `load` once, under a lock of its own, so that only those who need this value wait for it.

    A `JudgeError` is raised again without another try for a minute, and for twice as long after each further failure.
    """

    def __init__(self, load: Callable[[], T]) -> None:
        self.value: T | None = None
        self._load = load
        self._lock = threading.Lock()
        self._failure, self._retry_at, self._pause = "", 0.0, _FIRST_PAUSE
        forks.renew_in_child(self)

    def __call__(self) -> T:
        if self.value is None:
            before_waiting.get()()
        with self._lock:
            if self.value is None:
                self.value = self._try()
            return self.value

    def after_fork(self) -> None:
        self._lock = threading.Lock()

    def _try(self) -> T:
        if self._failure and time.monotonic() < self._retry_at:
            raise JudgeError(self._failure)
        try:
            return self._load()
        except JudgeError as error:
            self._failure, self._retry_at = str(error), time.monotonic() + self._pause
            self._pause = min(2 * self._pause, _LONGEST_PAUSE)
            raise
