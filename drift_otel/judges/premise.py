"""The few passages that a claim is graded against."""

import itertools
from collections.abc import Collection, Iterator

from drift_otel.engine.evidence.index import Evidence, Passage
from drift_otel.text.words import has_cjk, term_set

MOST_HOPS = 5
ROOM = 900
"""Characters, with a Chinese or Japanese one as three. The model's time grows with them."""
ROOM_FOR_CONTEXT = 520
ROOM_A_STRETCH = 1100
MOST_STRETCHES = 3
_MOST_SCANNED = 40


def select(
    wanted: Collection[str], evidence: Evidence, key: Collection[str] = ()
) -> tuple[list[Passage], list[Passage]]:
    """The passages that cover the claim, and those with as much context as a small model reads well.

    `key` has the terms that the claim turns on, such as the answer to a question. A passage that holds them leads.
    """
    cover = evidence.cover(wanted, MOST_HOPS, evidence.holding(key, wanted))
    chosen: dict[str, Passage] = {}
    used = 0
    for passage in _candidates(cover, wanted, evidence):
        size = _size(passage)
        if passage.text not in chosen and (
            not chosen or used + size <= (ROOM if passage in cover else ROOM_FOR_CONTEXT)
        ):
            chosen[passage.text] = passage
            used += size
    return cover, list(chosen.values())


def stretches(wanted: Collection[str], evidence: Evidence) -> list[list[Passage]]:
    """Long runs of passages around those nearest to a claim, for a paraphrase that shares too few words to be found."""
    found: list[list[Passage]] = []
    seen: set[Passage] = set()
    near = evidence.search(wanted, 12)
    for middle in [*near, *(p for passage in near[:1] for p in evidence.of(passage.step.id)[:_MOST_SCANNED])]:
        if len(found) < MOST_STRETCHES and middle not in seen and not middle.opinion and middle.step.kind != "user":
            found.append(_stretch(middle, evidence, seen))
            seen.update(found[-1])
    return found


def _stretch(middle: Passage, evidence: Evidence, seen: set[Passage]) -> list[Passage]:
    around = evidence.passages[max(0, middle.index - _MOST_SCANNED) : middle.index + _MOST_SCANNED]
    fresh = sorted(
        (p for p in around if p.step is middle.step and p not in seen), key=lambda p: abs(p.index - middle.index)
    )
    sizes = itertools.accumulate(map(_size, fresh))
    return [passage for passage, size in zip(fresh, sizes, strict=True) if size <= ROOM_A_STRETCH or passage is middle]


def _size(passage: Passage) -> int:
    return len(passage.text) * (3 if has_cjk(passage.text) else 1)


def _candidates(cover: list[Passage], wanted: Collection[str], evidence: Evidence) -> Iterator[Passage]:
    yield from cover
    yield from (passage for passage in evidence.search(wanted, 3) if not passage.opinion)
    yield from (state for passage in cover[:1] for state in _states(passage, evidence))
    # A sentence leans on those around it for its subject, and they may say the rest in other words.
    prose = [passage for passage in cover[:2] if passage.piece.field is None]
    for reach in (1, 2):
        for passage in prose:
            yield from evidence.around(passage, reach)


def _states(passage: Passage, evidence: Evidence) -> Iterator[Passage]:
    """The status of the record that a field belongs to. It can refute a claim with which it shares no word."""
    for term in sorted(term_set("status_keys")) if passage.piece.field else ():
        yield from (flag for flag in evidence.flags(term) if flag.piece.document is passage.piece.document)
