"""How much of an unfinished answer may leave, by the report on it."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from drift_otel.gate import editing
from drift_otel.gate.policy import Gate
from drift_otel.model.report import Report, Sentence
from drift_otel.text import markdown

_FAILING = ("missing", "conflicting")


class Clearance(NamedTuple):
    upto: int = 0
    """The text before this offset may leave, but for what `edited` cuts."""
    edited: Report | None = None
    stops: bool = False
    """Whether nothing after it ever may."""


def without_cuts(report: Report, gate: Gate, length: int) -> Clearance:
    """The sentences before the first that may not leave. After `length` come the words beside the answer."""
    barred, failed = _barred(report, gate), _failed(report)
    stated = [sentence for sentence in report.sentences if sentence.start < length]
    stops = report.decision == "block" and (not failed or not failed.isdisjoint(_reached(report, stated)))
    is_explained = bool(barred) or report.decision in ("pass", "flag")
    beside = [sentence for sentence in report.sentences if sentence.start >= length]
    if not is_explained and (report.decision == "block" or not gate.allow_unchecked):
        return Clearance(stops=stops)
    if not barred.isdisjoint(_reached(report, beside)) or not barred <= _owned(report, stated, barred):
        return Clearance(stops=stops)
    first = next((n for n, one in enumerate(stated) if not barred.isdisjoint(_reached(report, [one]))), len(stated))
    return Clearance(_end(report, stated[:first], gate, stated[first:]), stops=stops)


def with_cuts(report: Report, gate: Gate, length: int, done: int, dropped: Collection[int]) -> Clearance:
    """For `edit`. The text before `done` has left, but for the sentences that start at `dropped`."""
    edited = editing.planned(report, report.answer, gate.allow_unchecked, dropped)
    if not edited.cut:  # What is left may yet come to stand by itself.
        return Clearance() if dropped else Clearance(without_cuts(report, gate, length).upto)
    if not is_sound(edited, done, dropped):
        return Clearance(stops=report.decision == "block")
    if any(sentence.end > length for sentence in edited.cut):
        return Clearance()
    kept = [sentence for sentence in report.sentences if sentence.start < length and sentence not in edited.cut]
    return Clearance(_end(report, kept, gate), edited)


def is_sound(edited: Report, done: int, dropped: Collection[int]) -> bool:
    """Whether a plan cuts nothing that has left, and keeps nothing that may rest on a failed claim."""
    if any(sentence.start < done and sentence.start not in dropped for sentence in edited.cut):
        return False
    failed, kept = _failed(edited), [sentence for sentence in edited.sentences if sentence not in edited.cut]
    return failed <= _owned(edited, edited.cut, failed) and failed.isdisjoint(_reached(edited, kept))


def failed_sentences(report: Report) -> set[int]:
    return {sentence.start for sentence in report.sentences if sentence.support in _FAILING}


def _failed(report: Report) -> set[str]:
    return {claim.id for claim in report.findings if claim.support in _FAILING and claim.material}


def _barred(report: Report, gate: Gate) -> set[str]:
    """The claims that keep a sentence back. `edit` also cuts one that is not material."""
    stated = {claim_id for sentence in report.sentences for claim_id in sentence.claim_ids}
    barred = _failed(report)
    for claim in report.findings:
        is_cut = gate.mode == "edit" and claim.support in _FAILING and claim.id in stated
        if is_cut or (claim.support == "unchecked" and not gate.allow_unchecked):
            barred.add(claim.id)
    return barred


def _owned(report: Report, sentences: Iterable[Sentence], among: set[str]) -> set[str]:
    """The claims that those sentences state or take over. One that steered a call may be behind any sentence."""
    claims = {claim.id: claim for claim in report.claims}
    found = [claim_id for sentence in sentences for claim_id in sentence.claim_ids if claim_id in among]
    for claim_id in found:
        taken = (use.claim_id for use in claims[claim_id].uses if use.how in ("restates", "assumes"))
        found += [other for other in taken if other in claims and other not in found]
    return set(found)


def _reached(report: Report, sentences: Iterable[Sentence]) -> set[str]:
    return set(report.lineage(claim_id for sentence in sentences for claim_id in sentence.claim_ids))


def _end(report: Report, cleared: list[Sentence], gate: Gate, barred: Sequence[Sentence] = ()) -> int:
    """A fence leaves whole, so not if one of its sentences is `barred`.

    Under `edit`, a heading or a lead-in waits for what it introduces, since all of that may be cut.
    """
    fences = markdown.fences(report.answer)
    for sentence in reversed(cleared):
        if fence := markdown.fence_around(sentence.end, fences):
            if fence.is_closed and all(one.start >= fence.end for one in barred):
                return fence.end
            continue
        if markdown.runs_on(report.answer, sentence.end):
            continue
        leads_in = markdown.leads_in(report.answer[sentence.start : sentence.end])
        if gate.mode != "edit" or (sentence.support is not None and not leads_in):
            return sentence.end
    return 0
