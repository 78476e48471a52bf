"""The `rules` judge: retrieval and exact checks, weighed without a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from drift_otel.engine.case import Case, Entry
from drift_otel.engine.judge import Judge
from drift_otel.engine.seeker import OUT_OF_TIME
from drift_otel.judges import DEFAULT_STRICTNESS
from drift_otel.judges.checks import answers
from drift_otel.judges.checks.mismatch import CONFLICTS, Mismatch
from drift_otel.judges.scale import Doubt, scale
from drift_otel.judges.signals import Comparison, compare
from drift_otel.model.report import Citation, Verdict
from drift_otel.text.lexicon import pattern

CERTAIN = 0.95
"""The risk of a claim that an exact check settles."""
LIKELY = 0.75
"""The risk of one that the model is sure is contradicted."""
SECOND_LOOK = 0.4
"""The risk above which more of the evidence is read."""
_MOST_CITED = 3
_FEWEST_NEW_WORDS = 5
"""In one sentence among others, with no new name or figure, for it to be more than a rewording."""


@dataclass(frozen=True, slots=True)
class Assessment:
    doubt: Doubt
    contradicted: bool = False
    refuted: bool = False
    """Whether the contradiction is sure enough to block by itself."""


class RulesJudge(Judge):
    name = "rules"

    def __init__(self, strictness: float = DEFAULT_STRICTNESS) -> None:
        self.strictness = strictness

    def grade(self, case: Case, entries: Sequence[Entry]) -> list[Verdict]:
        return [self._grade(case, entry) if case.proceed() else OUT_OF_TIME for entry in entries]

    def assess(self, comparison: Comparison) -> Assessment:
        """How doubtful a claim is that no exact check settled."""
        doubt = scale("rules").doubt(comparison.signals, comparison.setting)
        scattered = comparison.value and comparison.signals["in_best"] < 0.6
        # Only a model could tell that a clause is a paraphrase, or that scattered words add up to the answer.
        if comparison.setting.decisive and (comparison.signals["clause_unsourced"] or scattered):
            doubt = replace(doubt, margin=max(doubt.margin, 1.0))
        return Assessment(doubt)

    def is_paraphrase(self, comparison: Comparison) -> bool:
        """Whether the sources seem to say it in other words. Only a model can tell."""
        return False

    def _grade(self, case: Case, entry: Entry) -> Verdict:
        comparison = compared(case, entry)
        if refuted := refutation(case, entry, comparison):
            return self._doubted(comparison, refuted, CERTAIN)
        assessment = self.assess(comparison)
        if answers.denies(entry):
            return _denial(comparison, assessment.contradicted)
        if assessment.doubt.margin <= 0 and may_be_direct(comparison) and not assessment.refuted:
            return Verdict(support="direct", reason="The source says so.", citations=_cited(comparison))

        risk = assessment.doubt.risk if score_may_block(entry, comparison) else 0.0
        if risk > SECOND_LOOK and not assessment.refuted and self.is_paraphrase(comparison):
            cited = tuple(passage.cite() for passage in comparison.nearest)
            reason = "The sources seem to say so, but in other words."
            return Verdict(support="weak", reason=reason, citations=cited, risk=SECOND_LOOK)
        if assessment.refuted and entry.role in ("statement", "answer"):
            risk = max(risk, LIKELY)
        mismatches = comparison.findings.mismatches
        mismatch = None if comparison.translated else min(mismatches, key=lambda m: m.kind == "aside", default=None)
        if assessment.contradicted and not (mismatch and mismatch.passages):
            reason = f"The source {'says' if risk > 1 - self.strictness else 'may say'} otherwise."
            mismatch = Mismatch("negation", reason, tuple(comparison.sources), "source_misuse")
        return self._doubted(comparison, mismatch, risk)

    def _doubted(self, comparison: Comparison, mismatch: Mismatch | None, risk: float) -> Verdict:
        conflicts = mismatch and mismatch.passages and mismatch.kind in (*CONFLICTS, "trait")
        passages = (mismatch and mismatch.passages) or comparison.nearest
        return Verdict(
            support="weak" if risk <= 1 - self.strictness else "conflicting" if conflicts else "missing",
            reason=mismatch.reason if mismatch else comparison.shortfall(),
            citations=tuple(passage.cite() for passage in passages[:_MOST_CITED]),
            risk=risk,
            fault=mismatch.fault if mismatch else None,
        )


def compared(case: Case, entry: Entry) -> Comparison:
    return compare(answers.sentence(entry), entry.company, case.evidence, case.question, entry.value)


def refutation(case: Case, entry: Entry, comparison: Comparison) -> Mismatch | None:
    """What settles a claim as missing or contradicted, with nothing left to weigh."""
    conflict = next((m for m in comparison.findings.mismatches if m.kind in CONFLICTS), None)
    return (None if answers.denies(entry) else conflict) or answers.absence(entry, comparison, case)


def may_be_direct(comparison: Comparison) -> bool:
    """Names and quotations vary in spelling, so they are weighed. Any other mismatch makes a claim weak at best."""
    return bool(comparison.cover) and all(m.kind in ("name", "quotation") for m in comparison.findings.mismatches)


def score_may_block(entry: Entry, comparison: Comparison) -> bool:
    """Not a sentence that we built from the question, a remark beside the answer, a translation or an inference."""
    kinds = {mismatch.kind for mismatch in comparison.findings.mismatches}
    rewords = entry.company.size > 1 and len(comparison.unsourced) < _FEWEST_NEW_WORDS
    infers = kinds == {"aside"} or (not kinds and (rewords or pattern("conclusion").search(comparison.claim)))
    return entry.role == "statement" and not comparison.translated and not infers


def _denial(comparison: Comparison, contradicted: bool) -> Verdict:
    """A "no" is supported where a source contradicts what a "yes" would mean."""
    if contradicted or any(m.kind in CONFLICTS for m in comparison.findings.mismatches):
        return Verdict(support="direct", reason="The source rules out a yes.", citations=_cited(comparison))
    return Verdict(support="weak", reason="No source plainly rules out a yes.", citations=_cited(comparison)[:1])


def _cited(comparison: Comparison) -> tuple[Citation, ...]:
    return tuple(passage.cite() for passage in comparison.sources[:_MOST_CITED])
