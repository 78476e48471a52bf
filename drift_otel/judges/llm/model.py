"""Asks the model: requests side by side, within the run's time and token budget, and through the cache."""

import contextvars
import copy
import math
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from cachetools import LRUCache

from drift_otel.engine.case import Case
from drift_otel.errors import JudgeError
from drift_otel.judges import lazy
from drift_otel.judges.allowance import HOURLY
from drift_otel.judges.calls import own_call
from drift_otel.judges.llm.cache import Cache
from drift_otel.judges.llm.endpoints import cuts
from drift_otel.judges.llm.endpoints.base import Completion, Endpoint
from drift_otel.judges.llm.prompt import BadReply, Reply, Request
from drift_otel.judges.llm.settings import Settings

_SHORTEST_REPLY = 200
_BETWEEN_LOOKS = 0.25
_PADDING = " ." * 40
_ESTIMATED = "The endpoint did not count tokens, so their number is an estimate."


class Silence(JudgeError):
    """The endpoint has had most of its time, and has not replied."""


class Model:
    def __init__(self, endpoint: Endpoint | None, settings: Settings) -> None:
        """Without an endpoint, it is only what the models made by `at` share."""
        self.settings, self._endpoint = settings, endpoint
        self._began, self._deadline = 0.0, math.inf
        self._cache = Cache(settings.cache) if settings.cache else None
        self._slots = threading.BoundedSemaphore(settings.concurrency)
        self._refused: LRUCache[tuple[str, str], set[str]] = LRUCache(256)
        self._counting = threading.Lock()

    def at(self, endpoint: Endpoint, seconds: float = math.inf) -> "Model":
        """For one checkpoint. A reply that has not come `seconds` from now is not waited for."""
        other = copy.copy(self)
        other._endpoint, other._began = endpoint, time.monotonic()
        other._deadline = other._began + seconds
        return other

    def attempt(self, case: Case, requests: Sequence[Request[Reply]]) -> list[Reply | Exception]:
        """For each request its reply, or the BadReply or JudgeError that came instead.

        The threads are daemons, and the caller's works if none can be had, so an audit at exit neither fails nor hangs.
        """
        waiting = deque(enumerate(requests))
        results: dict[int, Reply | Exception] = {}

        def work() -> None:
            with suppress(IndexError):
                while True:
                    index, request = waiting.popleft()
                    try:
                        # An empty context hides the audited run and its current span from whatever wraps the client.
                        results[index] = contextvars.Context().run(self._ask, case, request)
                    except Exception as error:
                        results[index] = error

        threads = []
        with suppress(RuntimeError):
            for _ in range(min(len(requests), self.settings.concurrency)):
                (thread := threading.Thread(target=work, name="drift-otel-llm", daemon=True)).start()
                threads.append(thread)
        if not threads:
            work()
        with lazy.waiting():
            for thread in threads:
                while thread.is_alive() and self._has_time(case):
                    thread.join(_BETWEEN_LOOKS)
        waiting.clear()
        case.proceed()  # What follows is work, and waits for its turn.
        is_silent = time.monotonic() - self._began >= (self._deadline - self._began) / 2
        late = Silence("it did not reply in time") if is_silent else JudgeError("the audit ran out of time")
        found = [results.get(index, late) for index in range(len(requests))]
        for result in found:
            if isinstance(result, Exception) and not isinstance(result, BadReply | JudgeError):
                raise result
        return found

    def ask(self, case: Case, requests: Sequence[Request[Reply]]) -> list[Reply]:
        """A reply a request, or JudgeError. A bad reply is asked for once more."""
        first = self.attempt(case, requests)
        bad = {n: replace(requests[n], complaint=str(r)) for n, r in enumerate(first) if isinstance(r, BadReply)}
        second = dict(zip(bad, self.attempt(case, list(bad.values())), strict=True))
        replies = []
        for result in (second.get(index, result) for index, result in enumerate(first)):
            if isinstance(result, Exception):
                raise JudgeError(cause(result))
            replies.append(result)
        return replies

    def _has_time(self, case: Case) -> bool:
        return case.proceed() and time.monotonic() < self._deadline

    def _ask(self, case: Case, request: Request[Reply]) -> Reply:
        endpoint = self._endpoint
        assert endpoint is not None
        key = [*endpoint.identity, request.messages()]
        if self._cache and (stored := self._cache.get(key)):
            with suppress(BadReply):
                return request.parse(stored)
        with self._slots, own_call():
            reply = request.parse(self._read_whole(case, endpoint, request))
        if self._cache and request.is_complete(reply):
            self._cache.put(key, reply.model_dump_json())
        return reply

    def _read_whole(self, case: Case, endpoint: Endpoint, request: Request[Any]) -> str:
        """The reply, unless the endpoint read only a part of the request."""
        completion = self._complete(case, endpoint, request)
        counted = completion.prompt_tokens
        is_cut = cuts.is_sure(request.text, counted)
        if not is_cut and cuts.is_likely(counted):
            longer = replace(request, data=request.ending + _PADDING, complaint="")
            is_cut = self._complete(case, endpoint, longer).prompt_tokens <= counted
        if is_cut:
            read = f"the endpoint read {counted:,} of about {max(counted, _estimate(request.text)):,} tokens"
            raise JudgeError(f"{read}; widen its context, or set DRIFT_LLM_CONTEXT to its size")
        if completion.flaw:
            raise BadReply(completion.flaw)
        return completion.text

    def _complete(self, case: Case, endpoint: Endpoint, request: Request[Any]) -> Completion:
        if not self._has_time(case):
            raise JudgeError("the audit ran out of time")
        held = _estimate(request.text)
        with self._counting:
            left = self.settings.budget - case.tokens - held
            if left < _SHORTEST_REPLY:
                raise JudgeError(f"the run's budget of {self.settings.budget:,} tokens is spent (DRIFT_LLM_BUDGET)")
            if not HOURLY.hold(held):
                raise JudgeError(HOURLY.refusal)
            case.tokens += held  # Held from the start, so that requests in flight cannot each spend what is left.
            refused = self._refused.setdefault(endpoint.identity, set())
        spent = 0
        try:
            most = min(left, self.settings.reply_tokens)
            completion = endpoint.complete(request, most, refused)
            spent = completion.total_tokens or held + _estimate(completion.text)
        finally:
            HOURLY.settle(held, spent)
            with self._counting:
                case.tokens += spent - held
        if not completion.total_tokens:
            case.notes.append(_ESTIMATED)
        return completion


def cause(error: Exception) -> str:
    return f"the model's reply was unusable: {error}" if isinstance(error, BadReply) else str(error)


def _estimate(text: str) -> int:
    return len(text.encode(errors="replace")) // 4
