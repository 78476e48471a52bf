"""Asks the model: requests side by side, within the run's time and token budget, and through the cache."""

import contextvars
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from drift_otel.engine.case import Case
from drift_otel.errors import JudgeError
from drift_otel.judges.calls import own_call
from drift_otel.judges.llm.cache import Cache
from drift_otel.judges.llm.endpoints.base import Endpoint
from drift_otel.judges.llm.prompt import BadReply, Reply, Request
from drift_otel.judges.llm.settings import Settings

_SHORTEST_REPLY = 200
_SMALLEST_WINDOW = 2000
"""No server cuts a prompt shorter than this many tokens."""
_ESTIMATED = "The endpoint did not count tokens, so their number is an estimate."


class Model:
    def __init__(self, endpoint_for: Callable[[Case], Endpoint], settings: Settings) -> None:
        self.settings = settings
        self._endpoint_for = endpoint_for
        self._cache = Cache(settings.cache) if settings.cache else None
        self._slots = threading.BoundedSemaphore(settings.concurrency)
        self._refused: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        self._counting = threading.Lock()

    def attempt(self, case: Case, requests: Sequence[Request[Reply]]) -> list[Reply | Exception]:
        """For each request its reply, or the BadReply or JudgeError that came instead.

        The caller's thread works too, and the others are daemons, so that an audit at exit neither fails nor hangs.
        """
        if not requests:
            return []
        endpoint, waiting = self._endpoint_for(case), deque(enumerate(requests))
        results: dict[int, Reply | Exception] = {}

        def work() -> None:
            with suppress(IndexError):
                while True:
                    index, request = waiting.popleft()
                    try:
                        # An empty context hides the audited run and its current span from whatever wraps the client.
                        results[index] = contextvars.Context().run(self._ask, case, endpoint, request)
                    except Exception as error:
                        results[index] = error

        threads = []
        with suppress(RuntimeError):
            for _ in range(min(len(requests), self.settings.concurrency) - 1):
                (thread := threading.Thread(target=work, name="drift-otel-llm", daemon=True)).start()
                threads.append(thread)
        work()
        for thread in threads:
            thread.join()
        for result in results.values():
            if isinstance(result, Exception) and not isinstance(result, BadReply | JudgeError):
                raise result
        return [results[index] for index in range(len(requests))]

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

    def _ask(self, case: Case, endpoint: Endpoint, request: Request[Reply]) -> Reply:
        key = [*endpoint.identity, request.messages()]
        if self._cache and (stored := self._cache.get(key)):
            with suppress(BadReply):
                return request.parse(stored)
        with self._slots, own_call():
            reply = request.parse(self._complete(case, endpoint, request))
        if self._cache and request.is_complete(reply):
            self._cache.put(key, reply.model_dump_json())
        return reply

    def _complete(self, case: Case, endpoint: Endpoint, request: Request[Any]) -> str:
        if not case.proceed():
            raise JudgeError("the audit ran out of time")
        prompt = "".join(message["content"] for message in request.messages())
        held = _estimate(prompt)
        with self._counting:
            left = self.settings.budget - case.tokens - held
            if left < _SHORTEST_REPLY:
                raise JudgeError(f"the run's budget of {self.settings.budget:,} tokens is spent (DRIFT_LLM_BUDGET)")
            case.tokens += held  # Held from the start, so that requests in flight cannot each spend what is left.
        spent = 0
        try:
            most = min(left, self.settings.reply_tokens)
            completion = endpoint.complete(request, most, self._refused[endpoint.identity])
            spent = completion.total_tokens or held + _estimate(completion.text)
        finally:
            with self._counting:
                case.tokens += spent - held
        if not completion.total_tokens:
            case.notes.append(_ESTIMATED)
        if _SMALLEST_WINDOW <= completion.prompt_tokens < _fewest_tokens(prompt):
            read = f"the endpoint read {completion.prompt_tokens:,} of about {held:,} tokens"
            raise JudgeError(f"{read}; widen its context, or set DRIFT_LLM_CONTEXT to its size")
        if completion.flaw:
            raise BadReply(completion.flaw)
        return completion.text


def cause(error: Exception) -> str:
    return f"the model's reply was unusable: {error}" if isinstance(error, BadReply) else str(error)


def _estimate(text: str) -> int:
    return len(text.encode(errors="replace")) // 4


def _fewest_tokens(text: str) -> float:
    """By characters, as one token can hold a whole word of a script that takes three bytes a letter."""
    return len(text) / 6.5
