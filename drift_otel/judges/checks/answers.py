"""Short answers, which stand or fall with one name or figure, or with a yes or a no."""

import re

from drift_otel.engine.case import Case, Entry
from drift_otel.engine.claims import question
from drift_otel.engine.claims.lineage import specifics
from drift_otel.judges.checks import exact
from drift_otel.judges.checks.mismatch import Mismatch
from drift_otel.judges.signals import Comparison
from drift_otel.text.sentences import shorten
from drift_otel.text.words import content_terms, is_number, names, terms

_GLOSS = re.compile(r"\([^()]*\)")


def sentence(entry: Entry) -> str:
    """What to look for in the evidence. For a yes or a no, it is what a yes would mean."""
    return question.affirmed(entry.text) if question.is_yes_no(entry.value) else entry.text


def denies(entry: Entry) -> bool:
    return question.is_yes_no(entry.value) and entry.value.lower().startswith(("no", "false"))


def absence(entry: Entry, comparison: Comparison, case: Case) -> Mismatch | None:
    """Why the answer cannot have come from the evidence, if that is plain without weighing anything."""
    if entry.role not in ("answer", "statement") or not entry.company.size:
        return None
    if not case.evidence.has_findings and comparison.signals["in_context"] < 0.5:
        return Mismatch("name", "The tools returned nothing that could support it.")
    if comparison.translated:
        return next((m for m in comparison.findings.mismatches if m.kind == "figure" and entry.company.decisive), None)
    asked = set(terms(case.question))
    if entry.role == "answer":
        return _absent_value(entry.value, asked, comparison, case)
    new = specifics(entry.text) - asked
    if entry.company.decisive and new and new.issubset(comparison.unsourced):
        return next((m for m in comparison.findings.mismatches if m.kind in ("name", "figure")), None)
    return None


def _absent_value(value: str, asked: set[str], comparison: Comparison, case: Case) -> Mismatch | None:
    core = _GLOSS.sub("", value).strip() or value
    said = set(content_terms(core))
    new = (set(filter(is_number, said)) or said) - asked
    if question.is_yes_no(value) or not new:
        subjects = set(terms(" ".join(names(case.question))))
        if subjects and not any(term in case.evidence for term in subjects):
            return Mismatch("name", "No source mentions what the question is about.")
        return None
    if any(mismatch.kind == "aside" for mismatch in comparison.findings.mismatches) and all(map(is_number, new)):
        return None
    unseen = [t for t in new if t in comparison.unsourced and not exact.mentioned(t, case.evidence)]
    if 2 * len(unseen) < len(new) or exact.abbreviated(core, case.evidence):
        return None
    return Mismatch("name", f"No source mentions {shorten(core, 60).rstrip('.')}.")
