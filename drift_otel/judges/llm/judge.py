"""The `openai:MODEL`, `anthropic:MODEL`, `agent` and `cascade:` judges."""

import os
import threading
from collections.abc import Sequence
from typing import Any, Literal

from drift_otel import forks
from drift_otel.engine.case import Case
from drift_otel.engine.claims.ledger import Entry, Ledger
from drift_otel.engine.judge import Judge
from drift_otel.errors import JudgeError
from drift_otel.judges import create
from drift_otel.judges.llm import seeker, segment, settings, tracer
from drift_otel.judges.llm.endpoints import clients
from drift_otel.judges.llm.endpoints.base import Endpoint
from drift_otel.judges.llm.model import Model
from drift_otel.model.report import Span, Verdict
from drift_otel.model.run import Run

SURE_BELOW = 0.1
SURE_ABOVE = 0.55
"""The cascade asks the model about a claim whose risk, by the local judge, lies between these two."""


class LLMJudge(Judge):
    """A model as the Support Seeker: it reads the run, and grades every sentence.

    `client` is a synchronous client of the openai or the anthropic package. Without one, `provider` says which to make;
    "agent" takes the client and the model from each live run. With `cascade`, the model gets only the claims that the
    local judge is unsure of. An option left at None comes from `DRIFT_LLM_<NAME>`.
    """

    def __init__(
        self,
        model: str,
        *,
        client: Any = None,
        provider: Literal["openai", "anthropic", "agent"] = "openai",
        cascade: bool = False,
        context: int | None = None,
        budget: int | None = None,
        concurrency: int | None = None,
        timeout: float | None = None,
        cache: str | os.PathLike[str] | None = None,
        resegment: bool | None = None,
        trace: bool | None = None,
    ) -> None:
        if clients.is_async(client):
            raise ValueError("client must be a synchronous one, not an async one: audits run in a thread of their own")
        if provider not in ("openai", "anthropic", "agent"):
            raise ValueError(f"provider must be openai, anthropic or agent, not {provider!r}")
        self._provider = provider if client is None else clients.provider_of(client)
        name = "agent" if self._provider == "agent" else f"{self._provider}:{model}"
        self.name = f"cascade:{name.removeprefix('openai:')}" if cascade else name
        limits = {"context": context, "budget": budget, "concurrency": concurrency, "timeout": timeout}
        self._settings = settings.resolve(**limits, cache=cache, resegment=resegment, trace=trace)
        self.traces = self._settings.trace
        """Whether the model is the Dependency Tracer too, where nobody waits for the decision."""
        self._model_name, self._client = model, client
        self._local = create("local") if cascade else None
        self.after_fork()
        forks.renew_in_child(self)

    def after_fork(self) -> None:
        """A child would share the parent's connections, and lack the slots that its threads held."""
        self._ready: Model | None = None
        self._preparing = threading.Lock()

    def prepare(self) -> None:
        """Sends no request."""
        self.model()
        if self._local:
            self._local.prepare()

    def segment(self, case: Case, run: Run) -> Run:
        if not self._settings.resegment:
            return run
        try:
            return segment.refine(self.model(), case, run)
        except JudgeError as error:
            case.notes.append(f"The spans were drawn by rule, as the judge could not refine them: {error}.")
            return run

    def grade(self, case: Case, entries: Sequence[Entry]) -> list[Verdict | None]:
        if self._local is None:
            return seeker.grade(self.model(), case, entries)
        local = self._local.grade(case, entries)
        unsure = _unsure(entries, local)
        graded = dict(zip(unsure, seeker.grade(self.model(), case, [entries[i] for i in unsure]), strict=True))
        return [graded.get(index, verdict) for index, verdict in enumerate(local)]

    def trace(self, case: Case, spans: list[Span], ledger: Ledger, path: Sequence[str]) -> list[Span]:
        """The claim graph, with the faults that came with the grades, needs no request."""
        kinds = [case.steps[step_id].kind for span in spans for step_id in span.step_ids]
        if self.traces and not case.is_awaited:
            if "answer" in kinds:
                return tracer.trace(self.model(), case, spans, ledger, path)
            if "tool" in kinds and kinds[-1] != "handoff":
                return tracer.trace_unanswered(self.model(), case, spans)
        return super().trace(case, spans, ledger, path)

    def model(self) -> Model:
        with self._preparing:
            if self._ready is None and self._provider == "agent":
                self._ready = Model(self._agents_endpoint, self._settings)
            elif self._ready is None and self._provider != "agent":
                endpoint = clients.endpoint(self._provider, self._model_name, self._client, self._settings.timeout)
                self._ready = Model(lambda _: endpoint, self._settings)
            assert self._ready is not None
            return self._ready

    def _agents_endpoint(self, case: Case) -> Endpoint:
        if case.agent_model is None:
            raise JudgeError(
                'judge="agent" saw no live call through the openai or anthropic package in this run; '
                "name a judge such as openai:MODEL"
            )
        client, model = case.agent_model
        return clients.endpoint(clients.provider_of(client), model, clients.usable(client), self._settings.timeout)


def _unsure(entries: Sequence[Entry], local: Sequence[Verdict | None]) -> list[int]:
    """The claims to ask the model about. There are none if its grades could not change the decision."""
    risks = {index: verdict.risk for index, verdict in enumerate(local) if verdict}
    unsure = [index for index, risk in risks.items() if SURE_BELOW < risk < SURE_ABOVE]
    deciding = {index for index in risks if entries[index].role not in ("premise", "constraint")}
    is_blocked = any(risks[index] >= SURE_ABOVE for index in deciding)
    return [] if is_blocked or deciding.isdisjoint(unsure) else unsure
