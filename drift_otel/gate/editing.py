"""Which sentences `gate="edit"` cuts, and whether what is left may go out."""

import re
from collections.abc import Iterable, Sequence

from drift_otel.engine.claims import delivery
from drift_otel.engine.evidence.provenance import premises
from drift_otel.gate import markup
from drift_otel.model.report import Report, Sentence
from drift_otel.text.secrets import MARK, scrub
from drift_otel.text.words import content_terms

_FAILING = ("missing", "conflicting")
_TYPED = re.compile(r'\s*(?:```(?:json)?\s*)?(?:\{\s*["\']|\[\s*["\'{\[]|\[[\d\s.,-]*\]\s*\Z|<\?xml)')


def planned(report: Report, answer: str, allow_unchecked: bool) -> Report:
    """The report with `cut` filled in, or else with a note on why cutting cannot save the answer."""
    cut = tuple(sentence for sentence in report.sentences if sentence.support in _FAILING)
    if obstacle := _obstacle(report, answer, cut, allow_unchecked):
        return report.model_copy(update={"notes": (*report.notes, f"The answer was not edited: {obstacle}.")})
    return report.model_copy(update={"cut": cut})


def edited(answer: str, report: Report) -> str:
    """The host's own string, secrets and all, without the sentences that the report names in `cut`."""
    return _in_original(answer, report.answer, markup.stretches(report.answer, report.cut))


def _obstacle(report: Report, answer: str, cut: Sequence[Sentence], allow_unchecked: bool) -> str:
    kept = [sentence for sentence in report.sentences if sentence.support not in (None, *_FAILING)]
    if not answer or _TYPED.match(answer):
        return "it is typed output, not prose"
    if not allow_unchecked and any(sentence.support == "unchecked" for sentence in kept):
        return "part of what would be left is unchecked"
    removed = _reached(report, cut) - _reached(report, (s for s in kept if s.support != "direct"))
    if any(claim.support in _FAILING and claim.id not in removed for claim in report.findings):
        return "it rests on a failed claim that cutting would not remove"
    if not _still_answers(report, cut, kept):
        return "what would be left does not answer the question"
    stretches = markup.stretches(report.answer, cut)
    left = markup.without(report.answer, stretches)
    if not markup.is_intact(report.answer, left):
        return "cutting would break its markup or a reference"
    if scrub(_in_original(answer, report.answer, stretches)) != left:
        return "a cut would run through a secret"
    return ""


def _reached(report: Report, sentences: Iterable[Sentence]) -> set[str]:
    return set(report.lineage(claim_id for sentence in sentences for claim_id in sentence.claim_ids))


def _still_answers(report: Report, cut: Sequence[Sentence], kept: Sequence[Sentence]) -> bool:
    """A question loses its answer with the sentence that is closest to it, unless the rest covers the same words.

    A request for a report has no such sentence, so it is enough that the rest is on its subject.
    """
    starts = {sentence.start for sentence in cut}
    if not kept or any(part.is_bare and part.start in starts for part in delivery.read(report.answer)):
        return False
    question = premises(report.question)
    asked = set(content_terms(question))

    def shared(sentences: Sequence[Sentence]) -> list[set[str]]:
        return [asked.intersection(content_terms(report.answer[s.start : s.end])) for s in sentences]

    closest = max(shared(cut), key=len)
    left = set[str]().union(*shared([s for s in report.sentences if s.support not in _FAILING]))
    if "?" not in question and "？" not in question:
        return bool(left) or not closest
    return closest <= left or len(closest) <= max(map(len, shared(kept)))


def _in_original(original: str, scrubbed: str, stretches: Iterable[tuple[int, int]]) -> str:
    """`original` without stretches of its scrubbed copy, where each secret has the length of the mark."""
    shifts = [(0, 0)]
    first, *pieces = scrubbed.split(MARK)
    at = end = len(first)
    for number, piece in enumerate(pieces, 1):
        found = len(original) - len(piece) if number == len(pieces) else original.find(piece, end + 1)
        shifts.append((at + len(MARK), found - at - len(MARK)))
        at, end = at + len(MARK) + len(piece), found + len(piece)

    def moved(offset: int) -> int:
        return offset + next(shift for start, shift in reversed(shifts) if start <= offset)

    return markup.without(original, [(moved(start), moved(stop)) for start, stop in stretches])
