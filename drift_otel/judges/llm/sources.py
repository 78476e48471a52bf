"""Chooses the passages that the Seeker reads for some claims, and finds its quotes in them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, zip_longest

from drift_otel.engine.evidence.index import Evidence, Passage
from drift_otel.judges.llm.outline import call
from drift_otel.judges.llm.prompt import Json, size
from drift_otel.model.report import Citation
from drift_otel.model.tools import purpose
from drift_otel.text.sentences import shorten
from drift_otel.text.words import content_terms, tokens

_ELLIPSIS = re.compile(r"\.\.\.|…")
_HEADER = 60
"""About what a source costs in bytes, apart from its text."""
_MOST_CITED = 3
_LONGEST_PASSAGE = 1500


@dataclass(frozen=True, slots=True)
class Source:
    """Passages of one page, hit or record."""

    id: str
    passages: list[Passage]

    def shown(self) -> Json:
        first, step = self.passages[0], self.passages[0].step
        origin = (
            "another model's opinion"
            if first.opinion
            else "the user"
            if step.kind == "user"
            else step.name or step.kind
        )
        indices = {passage.index for passage in self.passages}
        text = "".join(
            ("\n" if p.index - 1 in indices else "\n…\n") + shorten(p.text, _LONGEST_PASSAGE) for p in self.passages
        )
        text = text.removeprefix("\n…\n").strip()
        data = {
            "id": self.id,
            "from": origin,
            "code": call(step, 500) if step.kind == "tool" and purpose(step.name) == "compute" else "",
            "title": "" if first.title in text else first.title,
            "text": text,
        }
        return {key: value for key, value in data.items() if value}


def nearest(evidence: Evidence, text: str) -> list[Passage]:
    """The hops of a claim, then other passages like it, then what stands around the best of them."""
    wanted = set(content_terms(text))
    hops, like = evidence.cover(wanted, 3), evidence.search(wanted, 12)
    beside = [other for passage in hops + like[:3] for other in evidence.around(passage)]
    wider = [other for passage in hops + like for other in evidence.around(passage, 3)]
    return list(dict.fromkeys([*hops, *like[:3], *beside, *like, *wider]))


def choose(evidence: Evidence, rankings: Sequence[Sequence[Passage]], room: int) -> list[Source]:
    """Takes from each ranking in turn. What room is left goes to the latest results, as words alone do not find
    a paraphrase or a translation.
    """
    ranked = (passage for rank in zip_longest(*rankings) for passage in rank if passage)
    chosen: dict[str, Passage] = {}
    documents: set[int] = set()
    for passage in _then_latest(ranked, evidence):
        document = id(passage.piece.document)
        cost = size(shorten(passage.text, _LONGEST_PASSAGE)) + (0 if document in documents else _HEADER)
        if (key := f"{passage.title}\n{passage.text}") not in chosen and (cost <= room or not chosen):
            chosen[key] = passage
            documents.add(document)
            room -= cost
    ordered = sorted(chosen.values(), key=lambda passage: passage.index)
    groups = groupby(ordered, lambda passage: id(passage.piece.document))
    return [Source(f"e{number}", list(group)) for number, (_, group) in enumerate(groups, 1)]


def locate(sources: Sequence[Source], source_id: str, quote: str) -> list[Citation]:
    """The passages that hold a quote, word for word, in the source that was named or another of the same step.

    A small model may give a tool's name for the id, and then any source will do.
    """
    named = [source for source in sources if source.id == source_id] or list(sources)
    siblings = [s for s in sources if named and s.passages[0].step is named[0].passages[0].step]
    fragments = [words for words in map(tokens, _ELLIPSIS.split(quote)) if words]
    for source in named + siblings if content_terms(quote) else ():
        found = [_holding(source.passages, fragment) for fragment in fragments]
        if all(found):
            return [passage.cite() for passage in dict.fromkeys(p for some in found for p in some)][:_MOST_CITED]
    return []


def _then_latest(ranked: Iterable[Passage], evidence: Evidence) -> Iterator[Passage]:
    yield from ranked
    for passage in reversed(evidence.passages[-200:]):
        is_tag = passage.piece.field is not None and len(passage.terms) < 3  # Such as a hit's id or score.
        if passage.step.kind != "user" and not is_tag:
            yield passage


def _holding(passages: Sequence[Passage], fragment: list[str]) -> list[Passage]:
    owned = [(word, passage) for passage in passages for word in tokens(passage.text)]
    words = [word for word, _ in owned]
    start = next(
        (n for n, word in enumerate(words) if word == fragment[0] and words[n : n + len(fragment)] == fragment), None
    )
    return [] if start is None else [passage for _, passage in owned[start : start + len(fragment)]]
