"""Which sentences `gate="edit"` cuts, and whether what is left may go out."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import accumulate

from drift_otel.engine.claims import delivery
from drift_otel.gate import markup, outline, remnants
from drift_otel.gate.dependence import Dependence, loses_a_note
from drift_otel.gate.markup import Stretch
from drift_otel.gate.outline import Placed
from drift_otel.model.report import Report, Sentence
from drift_otel.text import markdown
from drift_otel.text.secrets import MARK, scrub
from drift_otel.text.task import premises
from drift_otel.text.words import content_terms, names

_FAILING = ("missing", "conflicting")
_TYPED = re.compile(r'\s*(?:```(?:json)?\s*)?(?:\{\s*["\']|\[\s*["\'{\[]|\[[\d\s.,-]*\]\s*\Z|<\?xml)')
_MOST_ROUNDS = 6


class _CannotEdit(Exception):
    """Says why, as a clause."""


def planned(report: Report, answer: str, allow_unchecked: bool, dropped: Collection[int] = ()) -> Report:
    """The report with `cut` filled in, or else with a note on why cutting cannot save the answer.

    `dropped` are the starts of the sentences that a stream has already gone past.
    """
    has_failed = any(sentence.support in _FAILING for sentence in report.sentences)
    if report.decision != "block" and not has_failed and not dropped:
        return report
    try:
        if not answer or _TYPED.match(answer):
            raise _CannotEdit("it is typed output, not prose")
        cut = _to_cut(report, dropped)
        _check_what_is_left(report, answer, cut, allow_unchecked)
    except _CannotEdit as obstacle:
        return report.model_copy(update={"notes": (*report.notes, f"The answer was not edited: {obstacle}.")})
    return report.model_copy(update={"cut": cut})


def edited(answer: str, report: Report) -> str:
    """The host's own string, secrets and all, without the sentences that the report names in `cut`."""
    return markup.without(answer, removed(answer, report))


def removed(answer: str, report: Report) -> list[Stretch]:
    """What `edited` takes out of the host's own string."""
    return _in_original(answer, report.answer, _stretches(report.answer, report.cut))


def _to_cut(report: Report, dropped: Collection[int]) -> tuple[Sentence, ...]:
    """The failed sentences, those that repeat their mistakes, and all that leans on either."""
    placed = outline.read(report.answer, [(sentence.start, sentence.end) for sentence in report.sentences])
    graded = dict(zip(placed, report.sentences, strict=True))
    sources = "\n".join(cited.text for claim in report.claims for cited in claim.citations)
    citations = {claim.id: claim.citations for claim in report.claims}
    own = {one: [cited for key in graded[one].claim_ids for cited in citations.get(key, ())] for one in placed}
    dependence = Dependence(placed, report.question, sources, own)
    gone = {one for one in placed if graded[one].support in _FAILING} | remnants.holding_mistakes(report, graded)
    gone |= {one for one in placed if one.start in dropped}
    claiming = {one for one in placed if graded[one].support is not None}
    contexts = {part.start: part.context for part in delivery.read(report.answer)}
    wholes = [*_in_several_parts(report.answer, placed), *_fenced(report.answer, placed)]
    for _ in range(_MOST_ROUNDS):
        gone = dependence.with_all(gone, claiming)
        halves = {one for whole in wholes if not gone.isdisjoint(whole) for one in whole} - gone
        if not (displaced := halves or _displaced(report.answer, placed, gone, contexts)):
            break
        gone |= displaced
    else:
        raise _CannotEdit("too much of the rest leans on what would be cut")
    if any(one.block.kind == "code" for one in gone):
        raise _CannotEdit("code would not do the same without what failed")
    if loses_a_note(placed, gone):
        raise _CannotEdit("cutting would break its markup or a reference")
    return tuple(graded[one] for one in placed if one in gone)


def _in_several_parts(text: str, placed: Sequence[Placed]) -> Iterator[list[Placed]]:
    """What may be one sentence, though a line break or its length had it read as several."""
    parts: list[Placed] = []
    for one in placed:
        parts.append(one)
        written = text[one.start : one.end]
        if markdown.leads_in(written) or not markdown.runs_on(text, one.end):
            has_pause = any(markdown.resumes(text, part.end) for part in parts)
            if len(parts) > 1 and (has_pause or markdown.is_ended(written)):
                yield parts
            parts = []


def _fenced(text: str, placed: Sequence[Placed]) -> Iterator[list[Placed]]:
    """The lines of each fence or displayed formula."""
    for fence in markdown.fences(text):
        yield [one for one in placed if one.start < fence.end and fence.start < one.end]


def _displaced(text: str, placed: Sequence[Placed], gone: Collection[Placed], contexts: dict[int, str]) -> set[Placed]:
    """Reads what would be left, and finds the sentences that would stand under other words than before."""
    stretches = _stretches(text, [one for one in placed if one in gone])
    left = markup.without(text, stretches)
    ends, lengths = [end for _, end in stretches], [0, *accumulate(end - start for start, end in stretches)]

    def moved(offset: int) -> int:
        return offset - lengths[bisect_right(ends, offset)]

    kept = [one for one in placed if one not in gone]
    now = dict(zip(outline.read(left, [(moved(one.start), moved(one.end)) for one in kept]), kept, strict=True))
    new_contexts = {part.start: part.context for part in delivery.read(left) if part.text}
    return {
        was
        for one, was in now.items()
        if not {now[above] for above in one.under} <= {*was.under, *was.after}
        or new_contexts.get(one.start, "") not in ("", contexts.get(was.start))
    }


def _check_what_is_left(report: Report, answer: str, cut: Sequence[Sentence], allow_unchecked: bool) -> None:
    starts = {sentence.start for sentence in cut}
    left = [sentence for sentence in report.sentences if sentence.start not in starts]
    graded = [sentence for sentence in left if sentence.support is not None]
    if not allow_unchecked and any(sentence.support == "unchecked" for sentence in graded):
        raise _CannotEdit("part of what would be left is unchecked")
    cut_claims = _reached(report, cut) - _reached(report, (s for s in graded if s.support != "direct"))
    if any(claim.material and claim.support in _FAILING and claim.id not in cut_claims for claim in report.findings):
        raise _CannotEdit("it rests on a failed claim that cutting would not remove")
    if not graded or not _still_answers(report, cut, left):
        raise _CannotEdit("what would be left does not answer the question")
    stretches = _stretches(report.answer, cut)
    text = markup.without(report.answer, stretches)
    if not markup.is_intact(report.answer, text):
        raise _CannotEdit("cutting would break its markup or a reference")
    if scrub(markup.without(answer, _in_original(answer, report.answer, stretches))) != text:
        raise _CannotEdit("a cut would run through a secret")


def _stretches(text: str, sentences: Iterable[Sentence | Placed]) -> list[Stretch]:
    return markup.stretches(text, [(sentence.start, sentence.end) for sentence in sentences])


def _reached(report: Report, sentences: Iterable[Sentence]) -> set[str]:
    return set(report.lineage(claim_id for sentence in sentences for claim_id in sentence.claim_ids))


def _still_answers(report: Report, cut: Sequence[Sentence], left: Sequence[Sentence]) -> bool:
    """A question loses its answer with the sentence that is closest to it, unless the rest covers the same words.

    It also does with an opening that puts a name forward, as the rest is then about that name.
    A request for a report has no such sentence, so it is enough that the rest is on its subject.
    """
    starts = {sentence.start for sentence in cut}
    if any(part.is_bare and part.start in starts for part in delivery.read(report.answer)):
        return False
    question = premises(report.question)
    asked = set(content_terms(question))

    def shared(sentences: Sequence[Sentence]) -> list[set[str]]:
        return [asked.intersection(content_terms(report.answer[s.start : s.end])) for s in sentences]

    closest = max(shared(cut), key=len, default=set())
    covered = set[str]().union(*shared(left))
    if "?" not in question and "？" not in question:
        return bool(covered) or not closest
    best_left = max(map(len, shared([sentence for sentence in left if sentence.support is not None])))
    opening = next(sentence for sentence in report.sentences if sentence.support is not None)
    puts_forward = any(name not in question for name in names(report.answer[opening.start : opening.end]))
    if opening.start in starts and puts_forward and best_left < len(asked) / 2:
        return False
    return closest <= covered or len(closest) <= best_left


def _in_original(original: str, scrubbed: str, stretches: Iterable[Stretch]) -> list[Stretch]:
    """Where `original` has stretches of its scrubbed copy, in which each secret has the length of the mark."""
    shifts = [(0, 0)]
    first, *pieces = scrubbed.split(MARK)
    at = end = len(first)
    for number, piece in enumerate(pieces, 1):
        found = len(original) - len(piece) if number == len(pieces) else original.find(piece, end + 1)
        shifts.append((at + len(MARK), found - at - len(MARK)))
        at, end = at + len(MARK) + len(piece), found + len(piece)

    def moved(offset: int) -> int:
        return offset + next(shift for start, shift in reversed(shifts) if start <= offset)

    return [(moved(start), moved(stop)) for start, stop in stretches]
