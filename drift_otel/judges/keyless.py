"""A judge that needs no key: the Keeper's sentences, retrieval, the exact checks, a checker and a policy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from drift_otel.engine.case import Case
from drift_otel.engine.claims.ledger import Entry
from drift_otel.engine.judge import Judge
from drift_otel.engine.seeker import OUT_OF_TIME
from drift_otel.judges.checks import exact, reasons
from drift_otel.judges.checks.comparison import Comparison
from drift_otel.model.report import Verdict


@dataclass(frozen=True, slots=True)
class Score:
    risk: float
    """From 0 to 1. The default strictness blocks above 0.5."""
    is_direct: bool = False
    is_contradicted: bool = False
    words: str = ""
    """Those of the claim that are doubted most."""


class Checker(Protocol):
    """Claims and passages in, scores out."""

    def prepare(self) -> None: ...

    def is_claim(self, entry: Entry) -> bool: ...

    def score(self, comparison: Comparison) -> Score: ...


class KeylessJudge(Judge):
    """Each claim is graded by itself, so its grade never depends on how many others there are."""

    def __init__(self, name: str, checker: Checker, strictness: float) -> None:
        self.name, self.checker, self.strictness = name, checker, strictness

    def prepare(self) -> None:
        self.checker.prepare()

    def grade(self, case: Case, entries: Sequence[Entry]) -> list[Verdict | None]:
        return [self._grade(case, entry) if case.proceed() else OUT_OF_TIME for entry in entries]

    def _grade(self, case: Case, entry: Entry) -> Verdict | None:
        comparison = Comparison(entry, case.evidence, case.question)
        is_claim = entry.role in ("claim", "answer", "argument") or self.checker.is_claim(entry)
        if not (is_claim or entry.urls or entry.references):
            return None
        mismatch = exact.check(comparison)
        if mismatch and (mismatch.support != "weak" or not is_claim):
            return mismatch.verdict(comparison.terms)
        if not is_claim:
            return None
        is_copy = comparison.copied_from is not None and not entry.context
        score = Score(0.0, is_direct=True) if is_copy else self.checker.score(comparison)
        blocks = score.risk > 1 - self.strictness
        if mismatch and not blocks:
            return mismatch.verdict(comparison.terms).model_copy(update={"risk": score.risk})
        if score.is_direct and not blocks and all(figure.basis != "absent" for figure in comparison.figures):
            reason = "The source says so."
            return Verdict(support="direct", reason=reason, citations=comparison.citations(), risk=score.risk)
        explain = reasons.contradiction if score.is_contradicted and comparison.sources else reasons.shortfall
        doubt = explain(comparison, score.words).verdict(comparison.terms)
        if blocks:
            return doubt.model_copy(update={"risk": score.risk})
        reason = doubt.reason.replace("sources contradict", "sources may contradict").replace(
            "says other", "may say other"
        )
        return doubt.model_copy(update={"support": "weak", "reason": reason, "risk": score.risk})
