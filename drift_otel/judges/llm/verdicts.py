"""From the model's grades to verdicts, with what a model cannot overrule."""

from collections.abc import Sequence

from drift_otel.engine.evidence.index import FACTS
from drift_otel.judges.checks import exact
from drift_otel.judges.checks.comparison import Comparison
from drift_otel.judges.llm.replies import Grade
from drift_otel.judges.llm.transcript import Transcript
from drift_otel.model.report import BEST_TO_WORST, Support, Verdict
from drift_otel.text.sentences import shorten

_RISKS: dict[Support, float] = {"direct": 0.0, "weak": 0.3, "missing": 0.8, "conflicting": 0.95}
_REASONS: dict[Support, str] = {
    "direct": "The source says so.",
    "weak": "The sources bear it out only in part.",
    "missing": "No source says so.",
    "conflicting": "A source says otherwise.",
}


def given(claim: Comparison, grades: Sequence[Grade], transcript: Transcript) -> Verdict:
    """The worst of a sentence's grades. The engine lowers a `direct` or `conflicting` that is left without a quote."""
    grade = max(grades, key=lambda one: BEST_TO_WORST.index(one.grade))
    passages, role = transcript.cited(grade.lines, grade.quote), claim.entry.role
    support: Support = grade.grade
    reason = shorten(grade.why, 400) or _REASONS[support]
    fault = None if support == "direct" or grade.fault == "none" else grade.fault
    if support == "direct" and passages:
        if role != "statement" and not any(passage.origin in FACTS for passage in passages):
            support, reason = "weak", "Only the agent's own calls were quoted for it."
        elif not grade.why and (figure := _unsourced_figure(claim)):
            support, reason = "weak", f"No source gives {figure}, and the judge did not work it out."
    if role == "constraint" and support == "missing":
        fault = "constraint_check_omission"
    citations = tuple(dict.fromkeys(passage.cite(claim.terms) for passage in passages))
    return Verdict(support=support, reason=reason, citations=citations, risk=_RISKS[support], fault=fault)


def combined(found: Sequence[Verdict | None]) -> Verdict | None:
    """One verdict from those on several parts of a run. Only a part that can be quoted outweighs `missing`."""
    graded = [verdict for verdict in found if verdict]
    quoted = {verdict.support: verdict for verdict in graded if verdict.citations}
    if "direct" in quoted and "conflicting" in quoted:
        return quoted["conflicting"].model_copy(update={"support": "weak", "risk": _RISKS["weak"]})
    decisive = quoted.get("direct") or quoted.get("conflicting") or quoted.get("weak")
    return decisive or next((v for v in graded if v.support == "missing"), next(iter(graded), None))


def checked(claim: Comparison, verdict: Verdict | None) -> Verdict | None:
    """The exact checks outrank the model. Of a sentence that claims nothing, only the references are checked."""
    entry = claim.entry
    if not (verdict or entry.urls or entry.references or entry.role in ("answer", "argument")):
        return None
    mismatch = exact.check(claim)
    support = verdict.support if verdict else "direct"
    if support == "conflicting" and verdict and not verdict.citations:
        support = "weak"
    if mismatch and BEST_TO_WORST.index(mismatch.support) > BEST_TO_WORST.index(support):
        return mismatch.verdict(claim.terms)
    return verdict


def _unsourced_figure(claim: Comparison) -> str:
    return next((figure.quantity.text for figure in claim.figures if figure.basis == "absent"), "")
