"""The few passages that a claim is graded against."""

from collections.abc import Collection, Iterator

from drift_otel.engine.evidence import Evidence, Passage
from drift_otel.text.lexicon import word_set
from drift_otel.text.words import has_cjk, terms

MOST_HOPS = 5
ROOM = 900
"""Characters, with a Chinese or Japanese one as three. The model's time grows with them."""
ROOM_FOR_CONTEXT = 520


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
        size = len(passage.text) * (3 if has_cjk(passage.text) else 1)
        if passage.text not in chosen and (
            not chosen or used + size <= (ROOM if passage in cover else ROOM_FOR_CONTEXT)
        ):
            chosen[passage.text] = passage
            used += size
    return cover, list(chosen.values())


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
    for term in terms(" ".join(sorted(word_set("status_keys")))) if passage.piece.field else ():
        yield from (flag for flag in evidence.flags(term) if flag.piece.document is passage.piece.document)
