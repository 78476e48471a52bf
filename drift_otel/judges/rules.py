"""The `rules` judge: retrieval and exact checks, with no model."""

from collections.abc import Sequence

from drift_otel.engine.case import Case, Entry
from drift_otel.engine.judge import Judge
from drift_otel.judges import DEFAULT_STRICTNESS, exact
from drift_otel.judges.mismatch import CONFLICTS
from drift_otel.report import Verdict
from drift_otel.text.words import content_terms, terms


class RulesJudge(Judge):
    name = "rules"

    def __init__(self, strictness: float = DEFAULT_STRICTNESS) -> None:
        self.strictness = strictness

    def grade(self, case: Case, entries: Sequence[Entry]) -> list[Verdict]:
        return [self._grade(case, entry) for entry in entries]

    def _grade(self, case: Case, entry: Entry) -> Verdict:
        wanted = set(content_terms(entry.text))
        cover = case.evidence.cover(wanted, 3)
        found = exact.check(entry.text, case.evidence, case.question)
        for mismatch in found.mismatches:
            conflict = mismatch.kind in CONFLICTS
            return Verdict(
                support="conflicting" if conflict else "missing",
                reason=mismatch.reason,
                citations=tuple(p.cite() for p in mismatch.passages),
                risk=0.9,
                fault=mismatch.fault,
            )
        seen = found.confirmed.union(*((*p.terms, *terms(p.title)) for p in cover))
        share = len(wanted & seen) / max(1, len(wanted))
        citations = tuple(p.cite() for p in cover)
        if share >= 0.75:
            return Verdict(support="direct", reason="The source says so.", citations=citations)
        if share >= 0.3:
            return Verdict(support="weak", reason="The sources say only part of it.", citations=citations, risk=0.3)
        return Verdict(support="missing", reason="No source says so.", risk=0.8)
