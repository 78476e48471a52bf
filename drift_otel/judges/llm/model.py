"""Asks the model: one retry for a bad reply, the run's token budget, the cache, and a stage's parts side by side."""

import contextvars
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from drift_otel.engine.case import Case
from drift_otel.errors import JudgeError
from drift_otel.judges.llm.cache import Cache
from drift_otel.judges.llm.endpoint import Endpoint, estimate
from drift_otel.judges.llm.prompt import BadReply, Json, Reply, Request
from drift_otel.judges.llm.settings import Settings

_SHORTEST_REPLY = 200
_ESTIMATED = "The endpoint did not count tokens, so their number is an estimate."


class Model:
    def __init__(self, endpoint: Endpoint, settings: Settings) -> None:
        self.settings = settings
        self._endpoint = endpoint
        self._cache = Cache(settings.cache) if settings.cache else None
        self._counting = threading.Lock()

    def ask(self, case: Case, requests: Sequence[Request[Reply]]) -> list[Reply]:
        """A reply a request, or `JudgeError`. One that still lacks something after the retry is returned as it is."""

        def alone(request: Request[Reply]) -> Reply:
            # An empty context hides the audited run and its current span from whatever wraps the client.
            return contextvars.Context().run(self._ask, case, request)

        if len(requests) < 2:
            return [alone(request) for request in requests]
        with ThreadPoolExecutor(self.settings.concurrency, "drift-otel-llm") as pool:
            return list(pool.map(alone, requests))

    def _ask(self, case: Case, request: Request[Reply]) -> Reply:
        key = [*self._endpoint.identity, request.messages()]
        if self._cache and (stored := self._cache.get(key)):
            with suppress(BadReply):
                return request.parse(stored)
        complaint, reply = "", None
        for _ in range(2):
            try:
                reply = request.parse(self._complete(case, request, request.messages(complaint)))
            except BadReply as bad:
                complaint = str(bad)
                continue
            if not (complaint := request.lacks(reply)):
                if self._cache:
                    self._cache.put(key, reply.model_dump_json())
                break
        if reply is None:
            raise JudgeError(f"the model's reply was unusable twice: {complaint}")
        return reply

    def _complete(self, case: Case, request: Request[Reply], messages: list[Json]) -> str:
        held = estimate(*(message["content"] for message in messages))
        with self._counting:
            left = self.settings.budget - case.tokens - held
            if left < _SHORTEST_REPLY:
                raise JudgeError(f"the run's budget of {self.settings.budget:,} tokens is spent (DRIFT_LLM_BUDGET)")
            case.tokens += held  # Held from the start, so that parts in flight cannot each spend what is left.
        spent = 0
        try:
            most = min(left, self.settings.reply_tokens)
            completion = self._endpoint.complete(messages, request.stage, request.schema, most)
            spent = completion.tokens
        finally:
            with self._counting:
                case.tokens += spent - held
        if completion.estimated and _ESTIMATED not in case.notes:
            case.notes.append(_ESTIMATED)
        if completion.flaw:
            raise BadReply(completion.flaw)
        return completion.text
