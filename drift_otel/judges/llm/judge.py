"""The `openai:MODEL`, `anthropic:MODEL` and `agent` judges."""

import math
import os
import threading
from collections.abc import Callable, Sequence
from typing import Any, Literal, Self

from drift_otel import forks
from drift_otel.engine.case import Case
from drift_otel.engine.claims.ledger import Entry
from drift_otel.engine.judge import Judge
from drift_otel.engine.review import Review
from drift_otel.engine.tracer import Mark
from drift_otel.errors import JudgeError
from drift_otel.judges.llm import segment, settings, tracer
from drift_otel.judges.llm.endpoints import clients
from drift_otel.judges.llm.endpoints.base import Endpoint
from drift_otel.judges.llm.endpoints.function import Function
from drift_otel.judges.llm.model import Model
from drift_otel.judges.llm.record.selection import Selection
from drift_otel.judges.llm.review import Reviewer
from drift_otel.judges.llm.seeker import Search
from drift_otel.judges.llm.writes import WriteReviewer
from drift_otel.judges.own.choice import Choice, choose, credited
from drift_otel.judges.own.contacts import Ask
from drift_otel.model.report import Verdict
from drift_otel.model.run import Run, Step


class LLMJudge(Judge):
    """A model reads the run, grades every sentence, finds what the answer rests on, and traces what fails.

    `model` is a name, or a function from chat messages to the reply's text, which may be async.
    `client` is a client of the openai or the anthropic package. Without one, `provider` says which to make;
    "agent" takes the model from each live run.
    An option left at None comes from `DRIFT_LLM_<NAME>`.
    """

    def __init__(
        self,
        model: str | Ask,
        *,
        client: Any = None,
        provider: Literal["openai", "anthropic", "agent"] = "openai",
        context: int | None = None,
        budget: int | None = None,
        concurrency: int | None = None,
        timeout: float | None = None,
        cache: str | os.PathLike[str] | None = None,
        resegment: bool | None = None,
        trace: bool | None = None,
    ) -> None:
        if provider not in ("openai", "anthropic", "agent"):
            raise ValueError(f"provider must be openai, anthropic or agent, not {provider!r}")
        self._provider = provider if client is None else clients.provider_of(client)
        self.name = "agent" if self._provider == "agent" else f"{self._provider}:{model}"
        if callable(model):
            self.name = f"function:{getattr(model, '__name__', type(model).__name__)}"
        limits = {"context": context, "budget": budget, "concurrency": concurrency, "timeout": timeout}
        self._settings = settings.resolve(**limits, cache=cache, resegment=resegment, trace=trace)
        self.most_requests = self._settings.concurrency
        self._model, self._client = model, client
        self.after_fork()
        forks.renew_in_child(self)

    def with_strictness(self, strictness: float) -> Self:
        changed = super().with_strictness(strictness)
        forks.renew_in_child(changed)
        return changed

    def after_fork(self) -> None:
        """A child would share the parent's connections, and lack the slots that its threads held."""
        self._ready: Model | None = None
        self._preparing = threading.Lock()

    def prepare(self) -> None:
        """Sends no request."""
        self.model()

    def segment(self, case: Case, run: Run) -> Run:
        if not self._settings.resegment:
            return run
        try:
            return segment.refine(self._model_for(case)[0], case, run)
        except JudgeError as error:
            case.notes.append(f"The spans were drawn by rule, as the judge could not refine them: {error}.")
            return run

    def grade(self, case: Case, entries: Sequence[Entry]) -> list[Verdict | None]:
        model, _ = self._model_for(case)
        search = Search(model, Selection(case))
        claims = [search.sought(entry) for entry in entries]
        search.first_round(claims)
        search.read(search.rest(claims))
        return [search.verdict(claim) for claim in claims]

    def review(self, case: Case, step: Step) -> Review:
        model, chosen = self._model_for(case, step)
        return credited(Reviewer(model, case, step).both_rounds(), chosen)

    def review_write(self, case: Case, step: Step, *, has_run: bool) -> Callable[[], Review]:
        model, chosen = self._model_for(case, step)
        finish = WriteReviewer(model, case, step).begin(has_run=has_run)
        return lambda: credited(finish(), chosen)

    def trace_unanswered(self, case: Case) -> Sequence[Mark]:
        has_calls = any(step.kind == "tool" for step in case.steps.values())
        return tracer.trace_unanswered(self._model_for(case)[0], case) if self._settings.trace and has_calls else ()

    def model(self) -> Model:
        with self._preparing:
            if self._ready is None:
                self._ready = Model(self._endpoint(), self._settings)
            return self._ready

    def _endpoint(self) -> Endpoint | None:
        if not isinstance(self._model, str):
            return Function(self._model, self._model.__module__, self.name, self._settings.timeout)
        if self._provider == "agent":
            return None
        return clients.endpoint(self._provider, self._model, self._client, self._settings.timeout)

    def _model_for(self, case: Case, step: Step | None = None) -> tuple[Model, Choice | None]:
        if self.name != "agent":
            return self.model(), None
        if (chosen := choose(case, step) or choose(case, None)) is None:
            raise JudgeError('judge="agent" saw no live call to a model in this run; name a judge such as openai:MODEL')
        return self.agents_model(chosen), chosen

    def agents_model(self, chosen: Choice, seconds: float = math.inf) -> Model:
        return self.model().at(clients.of_agent(chosen.model, self._settings.timeout), seconds)
