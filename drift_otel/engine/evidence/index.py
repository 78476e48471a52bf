"""A run's evidence, indexed as it arrives."""

import bisect
import heapq
import itertools
import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from drift_otel.engine.evidence.pieces import Piece
from drift_otel.engine.evidence.provenance import OwnWords
from drift_otel.model.report import Citation
from drift_otel.model.run import Step
from drift_otel.model.tools import argument_text, is_opinion
from drift_otel.text.words import URL, is_number, language, terms

_MOST_CANDIDATES = 2000
"""A term in more passages than this finds none by itself."""
_MOST_FLAGS = 200


@dataclass(frozen=True, slots=True, eq=False)
class Passage:
    """A sentence, table row or field that counts as evidence."""

    index: int
    step: Step
    piece: Piece
    terms: tuple[str, ...]
    opinion: bool

    @property
    def text(self) -> str:
        return self.piece.text

    @property
    def title(self) -> str:
        return self.piece.document.title

    @property
    def terms_with_title(self) -> set[str]:
        return {*self.terms, *terms(self.title)}

    def cite(self) -> Citation:
        return Citation(step_id=self.step.id, quote=self.piece.quote, text=self.text)


class Evidence:
    """An inverted index over passages.

    Ranking is by how much of a claim a passage covers, weighted by rarity. Unlike BM25 this says which words are
    still uncovered, which is what finds the second hop of a claim and what the judges grade on.
    """

    def __init__(self) -> None:
        self.passages: list[Passage] = []
        self.gaps: list[Step] = []
        """Steps of which we hold less than the agent saw."""
        self.has_findings = False
        """Whether any tool or source gave something, beyond what the user said."""
        self.attributes: set[tuple[str, ...]] = set()
        """The keys of the yes, no and null fields."""
        self.data: set[str] = set()
        """The steps that gave rows or measurements, more than prose."""
        self.languages: set[str] = set()
        """Of what the tools and sources gave."""
        self.steps: dict[str, Step] = {}
        """Every step that was offered as evidence, fruitful or not."""
        self._by_step: dict[str, list[Passage]] = {}
        self._postings: defaultdict[str, list[int]] = defaultdict(list)
        self._numbers: list[tuple[float, str]] = []
        self._sorted = 0
        self._last_search: tuple[object, list[Passage]] | None = None
        self._flags: defaultdict[str, list[Passage]] = defaultdict(list)
        self._urls: defaultdict[str, set[str]] = defaultdict(set)
        self._own_words = OwnWords()

    def add(self, step: Step) -> None:
        if step.gap and step.kind != "llm":
            self.gaps.append(step)
        if step.kind == "handoff":
            self._own_words.add(step)
        if step.kind not in ("user", "source", "tool"):
            return
        self.steps[step.id] = step
        opinion, kept = is_opinion(step), self._by_step.setdefault(step.id, [])
        for piece, found in self._own_words.evidence_in(step):
            passage = Passage(len(self.passages), step, piece, tuple(found), opinion)
            self.passages.append(passage)
            kept.append(passage)
            for term in set(found):
                if is_number(term) and term.isascii() and term not in self._postings:
                    self._numbers.append((float(term), term))
                self._postings[term].append(passage.index)
            if (field := piece.field) and field.is_flag:
                if not isinstance(field.value, str):
                    self.attributes.add(field.keys)
                words = field.keys[-1].split()
                for term in set(terms(" ".join([*words, *map("".join, itertools.pairwise(words))]))):
                    self._flags[term].append(passage)
        if 5 * sum(passage.piece.is_datum for passage in kept) > len(kept):
            self.data.add(step.id)
        self.has_findings |= bool(kept) and step.kind != "user"
        if step.kind != "user":
            self.languages.update(language(p.text) for p in kept[:: 1 + len(kept) // 20] if len(p.terms) > 3)
        if (kept and not opinion) or step.kind == "user":
            for url in URL.findall(f"{argument_text(step.input)} {step.name} {step.output}".replace("\\/", "/")):
                self._urls[_address(url)].add(step.id)
        if step.kind == "tool" and len(kept) <= 1 and len(step.output) < 200:
            self._own_words.add(step)  # A call that only acknowledged its input may have stored it.

    def of(self, step_id: str) -> list[Passage]:
        return self._by_step.get(step_id, [])

    def failed(self, step: Step) -> bool:
        return not step.gap and not self.of(step.id)

    def containing(self, term: str) -> list[Passage]:
        return [self.passages[i] for i in self._postings.get(term, ())[:_MOST_CANDIDATES]]

    def numbers(self, low: float, high: float, limit: int) -> list[str]:
        """The terms that are numbers in a range."""
        if self._sorted < len(self._numbers):
            self._numbers.sort()
            self._sorted = len(self._numbers)
        start = bisect.bisect_left(self._numbers, (low, ""))
        return [term for value, term in self._numbers[start : start + limit] if value <= high]

    def flags(self, term: str) -> list[Passage]:
        """The yes, no, null and one-word fields that have the term in their key."""
        return self._flags.get(term, [])[:_MOST_FLAGS]

    def __contains__(self, term: str) -> bool:
        return term in self._postings

    def steps_with(self, url: str) -> set[str]:
        """The steps that fetched or returned an address."""
        return self._urls.get(_address(url), set())

    def names_site(self, term: str) -> bool:
        """Whether the term is in the host name of an address, as a publisher's name often is and nowhere else."""
        return len(term) > 3 and any(term in address.partition("/")[0] for address in self._urls)

    def weight(self, term: str) -> float:
        """From 1 for a term in one passage or none, falling slowly as it gets common."""
        return 1 / (1 + 0.35 * math.log(max(1, len(self._postings.get(term, ())))))

    def search(self, wanted: Collection[str], limit: int) -> list[Passage]:
        """The passages that cover most of the terms, best first. A title's words count half for its passages."""
        asked = frozenset(wanted), max(60, 4 * limit), len(self.passages)
        last = self._last_search  # Each check of a claim asks for the same terms.
        if last is None or last[0] != asked:
            self._last_search = last = asked, self._ranked(*asked[:2])
        return last[1][:limit]

    def _ranked(self, wanted: frozenset[str], candidates: int) -> list[Passage]:
        weights = {term: self.weight(term) for term in sorted(wanted)}
        scores: defaultdict[int, float] = defaultdict(float)
        for term, weight in weights.items():
            for index in self._postings.get(term, ())[:_MOST_CANDIDATES]:
                scores[index] += weight

        def score(passage: Passage) -> tuple[bool, float, int]:
            own, title = set(passage.terms), set(terms(passage.title))
            covered = sum(w if t in own else w / 2 for t, w in weights.items() if t in own or t in title)
            return not passage.opinion, covered - 0.002 * len(own), -passage.index

        near = heapq.nlargest(candidates, scores, key=lambda i: (scores[i], -i))
        unique: dict[str, Passage] = {}
        for passage in sorted((self.passages[i] for i in near), key=score, reverse=True):
            unique.setdefault(passage.text, passage)
        return list(unique.values())

    def holding(self, required: Collection[str], wanted: Collection[str]) -> Passage | None:
        """Of the passages that hold most of the required terms, the one that covers most of the wanted."""
        rarest = min(
            (term for term in sorted(required) if term in self), key=lambda t: len(self._postings[t]), default=""
        )

        def merit(passage: Passage) -> tuple[bool, int, float]:
            own = passage.terms_with_title
            return (
                not passage.opinion,
                len(own.intersection(required)),
                sum(map(self.weight, sorted(own & set(wanted)))),
            )

        return max(self.containing(rarest), key=merit, default=None)

    def cover(self, wanted: Collection[str], limit: int, first: Passage | None = None) -> list[Passage]:
        """The best passage, then those that add most of what is still uncovered: the hops of a claim."""
        chosen = [first] if first else []
        left = set(wanted) - (first.terms_with_title if first else set())
        while left and len(chosen) < limit:
            near = [*self.search(wanted, 12), *self.search(left, 6)] if chosen else self.search(wanted, 1)
            best = max(near, key=lambda p: self._gain(p, left, wanted, chosen), default=None)
            if best is None or left.isdisjoint(best.terms):
                break
            chosen.append(best)
            left -= best.terms_with_title
        return chosen

    def around(self, passage: Passage, reach: int = 1) -> list[Passage]:
        """A passage with its neighbours in the same document."""
        near = self.passages[max(0, passage.index - reach) : passage.index + reach + 1]
        return [p for p in near if p.piece.document is passage.piece.document]

    def locate(self, step_id: str, quote: str) -> Citation | None:
        """The passage at the middle of words quoted from a step, or None if they are not evidence there."""
        wanted, found = _squeeze(quote), self.of(step_id)
        texts = [_squeeze(passage.text) for passage in found]
        start = "".join(texts).find(wanted) if len(wanted) > 1 else -1
        if start < 0:
            return None
        ends = list(itertools.accumulate(map(len, texts)))
        return found[bisect.bisect_right(ends, start + len(wanted) // 2)].cite()

    def _gain(self, passage: Passage, left: set[str], wanted: Collection[str], chosen: list[Passage]) -> float:
        own = set(passage.terms)
        if left.isdisjoint(own):
            return 0.0
        beside = any(p.piece.document is passage.piece.document for p in chosen)
        new, again = sum(map(self.weight, sorted(own & left))), sum(map(self.weight, sorted(own & set(wanted))))
        return (new + 0.25 * again + 0.2 * beside) * (0.5 if passage.opinion else 1)


def read(passages: Iterable[Passage]) -> str:
    """Passages as running text in source order, each document under its title."""
    parts, document = [], None
    for passage in sorted(set(passages), key=lambda p: p.index):
        if passage.piece.document is not document:
            document = passage.piece.document
            if passage.title and passage.title not in passage.text:
                parts.append(f"{passage.title}:")
        parts.append(passage.text if passage.text[-1:] in '.!?。！？；"' else f"{passage.text}.")
    return " ".join(parts)


def _address(url: str) -> str:
    return re.sub(r"^https?://(www\.)?", "", url.partition("#")[0].lower()).rstrip("/")


def _squeeze(text: str) -> str:
    return re.sub(r"\W+", "", text.casefold())
