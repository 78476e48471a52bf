"""The paper's ablation: a bare prompt over the whole log, then with the Keeper's claims, then their grades."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

from drift_otel.engine.case import Case
from drift_otel.engine.claims.ledger import Entry, Ledger
from drift_otel.engine.judge import Judge
from drift_otel.judges.llm import tracer
from drift_otel.judges.llm.judge import LLMJudge
from drift_otel.judges.llm.model import Model
from drift_otel.judges.llm.outline import brief
from drift_otel.judges.llm.prompt import Json, Request, parts, size
from drift_otel.judges.llm.replies import Traced
from drift_otel.model.report import Span, Verdict
from drift_otel.model.run import Step

Stages = Literal["bare", "keeper", "keeper+seeker"]

_UNGRADED = Verdict(support="weak", reason="The Support Seeker is switched off.")


def lesser(full: LLMJudge) -> list[Judge]:
    """The three variants below the full method. They locate errors; their decisions mean nothing."""
    return [_Ablated(full, stages) for stages in ("bare", "keeper", "keeper+seeker")]


class _Ablated(Judge):
    def __init__(self, full: LLMJudge, stages: Stages) -> None:
        self.name = f"{full.name} ({stages})"
        self._full, self._stages = full, stages

    def keep(self, case: Case, step: Step) -> list[Entry]:
        return [] if self._stages == "bare" else self._full.keep(case, step)

    def grade(self, case: Case, entries: Sequence[Entry]) -> Sequence[Verdict | None]:
        return self._full.grade(case, entries) if self._stages == "keeper+seeker" else [_UNGRADED] * len(entries)

    def trace(self, case: Case, spans: list[Span], ledger: Ledger, path: Sequence[str]) -> list[Span]:
        entries = [ledger[i] if self._stages == "keeper+seeker" else replace(ledger[i], verdict=None) for i in path]
        claims = [tracer.described(entry, path) for entry in entries]
        model = self._full.model()
        replies = model.ask(case, list(_requests(model, case, spans, claims)))
        return tracer.marked(spans, (error for reply in replies for error in reply.errors))


def _requests(model: Model, case: Case, spans: Sequence[Span], claims: list[Json]) -> Iterator[Request[Traced]]:
    room = model.settings.room
    heading = {"task": brief(case, case.question, "", room // 5), **({"claims": claims} if claims else {})}
    room = max(room - size(heading), room // 4)
    width = room // 4  # In characters, of up to three bytes each.
    log = []
    for span in spans:
        steps = (case.steps[step_id] for step_id in span.step_ids)
        text = "\n".join(
            f"{step.name or step.kind}: {step.input} {step.output}" for step in steps if step.kind != "user"
        )
        log += [{"span": span.id, "text": text[start : start + width]} for start in range(0, len(text), width)]
    found = parts(log, room)
    for number, part in enumerate(found, 1):
        yield Request("bare", {"part": f"{number} of {len(found)}", **heading, "log": part}, Traced)
