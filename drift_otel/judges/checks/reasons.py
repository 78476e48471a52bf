"""Puts into words what a doubted claim lacks."""

from drift_otel.judges.checks import exact
from drift_otel.judges.checks.comparison import Comparison
from drift_otel.judges.checks.mismatch import Mismatch
from drift_otel.model.report import Fault
from drift_otel.text.sentences import shorten


def shortfall(comparison: Comparison, words: str = "") -> Mismatch:
    """For a claim that the evidence does not establish. `words` are those that a model doubts most."""
    nearest = tuple(comparison.sources[:1]) if comparison.share(comparison.sources[:1]) >= 0.4 else ()
    absent = [figure.quantity.text for figure in comparison.figures if figure.basis == "absent"]
    if not comparison.evidence.has_findings and not nearest:
        reason = "The tools returned nothing that could support it."
    elif figures := [text for text in absent if not words or text in words or words in text]:
        reason = f"No source gives the figure {figures[0].rstrip('.')}."
    elif names := [name for name in comparison.unknown_names if not words or name in words or words in name]:
        reason = f"No source mentions {shorten(names[0], 60).rstrip('.')}."
    elif comparison.entry.role == "answer":
        reason = "No source establishes that this answers the question."
    elif not nearest:
        reason = "No source says so."
    else:
        reason = (
            f"The sources do not establish “{shorten(words, 80)}”." if words else "The sources say only part of it."
        )
    return Mismatch("missing", reason, nearest, "constraint_check_omission" if "answers the" in reason else None)


def contradiction(comparison: Comparison, words: str) -> Mismatch:
    """For a claim that a model finds contradicted."""
    for figure in comparison.figures:
        said = figure.quantity
        if (said.text in words or (words and words in said.text)) and (other := exact.differing(comparison, said)):
            fault: Fault = "entity_attribute_mapping" if figure.basis == "stated" else "extraction_parsing"
            return Mismatch("conflicting", f"The source says {other[1].text}, not {said.text}.", (other[0],), fault)
    is_computed = comparison.entry.type == "compute" and any(f.basis != "stated" for f in comparison.figures)
    is_name = bool(words) and words[0].isupper() and not comparison.unknown_names
    reason = f"The sources contradict “{shorten(words, 80)}”." if words else "The source says otherwise."
    if comparison.entry.role == "answer":
        return Mismatch(
            "conflicting", "The sources point to another answer.", tuple(comparison.sources), "entity_disambiguation"
        )
    kind: Fault = "calculation" if is_computed else "entity_attribute_mapping" if is_name else "source_misuse"
    return Mismatch("conflicting", reason, tuple(comparison.sources), kind)
