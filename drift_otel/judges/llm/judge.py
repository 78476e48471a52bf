"""The `openai:MODEL` and `cascade:MODEL` judges."""

import os
import threading
from collections.abc import Sequence
from dataclasses import replace

import openai

from drift_otel.engine.case import Case, Company, Entry, Ledger
from drift_otel.engine.judge import Judge
from drift_otel.errors import JudgeError
from drift_otel.judges import create
from drift_otel.judges.llm import keeper, seeker, segment, settings, tracer
from drift_otel.judges.llm.endpoint import Endpoint
from drift_otel.judges.llm.model import Model
from drift_otel.model.report import Span, Verdict
from drift_otel.model.run import Run, Step


class LLMJudge(Judge):
    """A model as the Claim Keeper, the Support Seeker and the Dependency Tracer.

    With `cascade`, the local judge picks the claims and clears those that are plainly supported; the model grades the
    rest, and traces only an answer that is blocked. An option left at None comes from `DRIFT_LLM_<NAME>`.
    """

    def __init__(
        self,
        model: str,
        *,
        client: openai.OpenAI | None = None,
        cascade: bool = False,
        context: int | None = None,
        budget: int | None = None,
        concurrency: int | None = None,
        timeout: float | None = None,
        cache: str | os.PathLike[str] | None = None,
        resegment: bool | None = None,
    ) -> None:
        if isinstance(client, openai.AsyncOpenAI):
            raise ValueError("client must be an openai.OpenAI, not an async one: audits run in a thread of their own")
        self.name = f"{'cascade' if cascade else 'openai'}:{model}"
        self._settings = settings.resolve(
            context=context, budget=budget, concurrency=concurrency, timeout=timeout, cache=cache, resegment=resegment
        )
        self._model_name, self._client = model, client
        self._local = create("local") if cascade else None
        self._ready: Model | None = None
        self._preparing = threading.Lock()

    def prepare(self) -> None:
        """Sends no request."""
        self._model()
        if self._local:
            self._local.prepare()

    def segment(self, case: Case, run: Run) -> Run:
        if not self._settings.resegment:
            return run
        try:
            return segment.refine(self._model(), case, run)
        except JudgeError as error:
            case.notes.append(f"The spans were drawn by rule, as the judge could not refine them: {error}.")
            return run

    def keep(self, case: Case, step: Step) -> list[Entry]:
        return self._local.keep(case, step) if self._local else keeper.keep(self._model(), case, step)

    def grade(self, case: Case, entries: Sequence[Entry]) -> list[Verdict]:
        # The local judge is strictest with a claim that stands by itself.
        local = self._local.grade(case, [replace(entry, company=Company()) for entry in entries]) if self._local else []
        cleared = {index: verdict for index, verdict in enumerate(local) if _plain(entries[index], verdict)}
        rest = [entry for index, entry in enumerate(entries) if index not in cleared]
        graded = iter(seeker.grade(self._model(), case, rest))
        return [cleared.get(index) or next(graded) for index in range(len(entries))]

    def trace(self, case: Case, spans: list[Span], ledger: Ledger, path: Sequence[str]) -> list[Span]:
        """A handoff's errors come from the graph alone. The model traces once, when the run is over."""
        spans = keeper.labelled(case, spans)
        kinds = [case.steps[step_id].kind for span in spans for step_id in span.step_ids]
        if "answer" not in kinds and "tool" in kinds and kinds[-1] != "handoff" and not self._local:
            return tracer.trace_unanswered(self._model(), case, spans)
        if "answer" not in kinds or (self._local and not tracer.blocks(ledger, path)):
            return super().trace(case, spans, ledger, path)
        return tracer.trace(self._model(), case, spans, ledger, path)

    def _model(self) -> Model:
        with self._preparing:
            if self._ready is None:
                self._ready = Model(Endpoint(self._model_name, self._client, self._settings), self._settings)
            return self._ready


def _plain(entry: Entry, verdict: Verdict) -> bool:
    """A bare answer that takes several passages to support is a chain of inference, beyond a small model."""
    return verdict.support == "direct" and (entry.role != "answer" or len(verdict.citations) == 1)
