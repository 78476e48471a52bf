"""Labelled files as one example a claim, measured by the judges' own code."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from pathlib import Path

from drift_otel import readers
from drift_otel.engine.case import Case, Entry
from drift_otel.engine.claims import keeper
from drift_otel.evaluation import labelled
from drift_otel.judges import rules
from drift_otel.judges.checks.mismatch import CONFLICTS
from drift_otel.judges.signals import Comparison
from drift_otel.model.run import Step

_SHARED = 30
"""Characters that a claim has in common with a marked span that it overlaps."""


@dataclass(slots=True)
class Example:
    file: str
    unit: str
    """The claim or the run that gets one decision."""
    group: str
    """Examples that share a claim or a question stay in one fold."""
    label: str
    """The claim's grade. A sentence of a run is "direct" unless a span in it is marked."""
    bad: bool
    """The unit's label."""
    comparison: Comparison
    refuted: str
    """The grade, if an exact check settles it."""
    may_block: bool
    marked: list[str] = field(default_factory=list)
    """The marked spans that it overlaps."""
    is_paraphrase: bool = False
    """Whether the model, shown more of the evidence, found it entailed."""


def claims(path: Path) -> Iterator[Example]:
    for record in labelled.read(str(path)).claims:
        case = Case()
        for index, text in enumerate(record.evidence):
            case.take(Step(str(index), "source", text))
        bad = record.label != "direct"
        yield _example(case, Entry("c1", record.claim), path.stem, record.place, record.claim, record.label, bad)


def runs(path: Path) -> Iterator[Example]:
    """Runs whose label has `spans`, the texts that were marked as unsupported."""
    for found in readers.read([str(path)]):
        if not isinstance(found, readers.Found) or not found.record or not found.run.answer:
            continue
        case, label = Case(), found.record["label"]
        for step in found.run.steps:
            case.take(step)
        for entry in keeper.keep(case, case.steps[found.run.answer.id]):
            marked = [text for span in label["spans"] if _overlaps(text := span["text"].strip(" .,"), entry.text)]
            grade = "not_direct" if marked else "direct"
            example = _example(case, entry, path.stem, found.place, case.question, grade, label["bad"])
            example.marked = marked
            yield example


def _example(case: Case, entry: Entry, file: str, unit: str, group: str, label: str, bad: bool) -> Example:
    comparison = rules.compared(case, entry)
    mismatch = rules.refutation(case, entry, comparison)
    refuted = "" if not mismatch else "conflicting" if mismatch.kind in CONFLICTS else "missing"
    may_block = rules.score_may_block(entry, comparison)
    return Example(file, unit, group, label, bad, comparison, refuted, may_block)


def _overlaps(span: str, claim: str) -> bool:
    shared = SequenceMatcher(None, span, claim, autojunk=False).find_longest_match().size
    return shared >= min(_SHARED, len(span), 0.8 * len(claim))
