"""Whether the agent may well have worked out a figure that no source gives. That is a doubt, and not a fault.

Among many figures, some pair gives any round number. So a way to reach a figure counts only if it does not reach the
figures around it as well, or if the claim's words say that something was worked out.
"""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from drift_otel.engine.evidence.index import Passage
from drift_otel.judges.checks import arithmetic
from drift_otel.text import quantities
from drift_otel.text.lexicon import pattern
from drift_otel.text.quantities import Quantity
from drift_otel.text.words import language

_MOST_COUNTED = 20
_MOST_OPERANDS = 60
_MOST_IN_SERIES = 12
"""Whose members are paired with each other. A longer one is only summed up."""
_NEIGHBOURS = (*range(-10, 0), *range(1, 11))
_RARELY, _SELDOM = 0.1, 0.3
"""Shares of a figure's neighbours that the same way may reach."""


@dataclass(frozen=True, slots=True)
class Operands:
    claim: str
    question: str
    anchors: Sequence[Quantity]
    """The question's figures, and those of the claim that are accounted for."""
    sources: Mapping[Passage, Sequence[Quantity]]
    beside: Sequence[Quantity]
    """The figures of the rest of the answer, which it may be the total of."""
    has_data: bool
    """Whether a tool gave rows or measurements, from which almost anything can be worked out."""

    def explain(self, figure: Quantity) -> bool:
        """Whether it is so plainly worked out that a source's different figure is no contradiction."""
        return self._is_adjacent(figure) or _reached(figure, self._anchored(figure), _RARELY)

    def may_explain(self, figure: Quantity) -> bool:
        before = self.claim[: figure.start]
        if before.count("(") > before.count(")"):
            return True  # A gloss, such as the same temperature on another scale.
        if self._is_adjacent(figure) or self._is_said_to_be_worked_out(figure):
            return True
        is_foreign = language(self.claim) == "other"  # So that its words cannot tell us.
        says_so = self.has_data or is_foreign or speaks_of_working_out(f"{self.claim} {self.question}")
        everything = self._everything()
        related = (self._anchored(figure), self._of_series(figure), self._of_records(figure))
        unrelated = (
            arithmetic.conversions(figure, everything),
            arithmetic.multiples(figure, [*self.anchors, *everything]),
            arithmetic.of_pairs(figure, itertools.combinations(everything, 2)),
            (a.value + b.value for a, b in itertools.combinations(self.beside[:_MOST_OPERANDS], 2)),
        )
        return any(_reached(figure, results, 1 if says_so else _SELDOM) for results in related) or any(
            _reached(figure, results, _SELDOM) for results in unrelated
        )

    def _is_said_to_be_worked_out(self, figure: Quantity) -> bool:
        if figure.kind in arithmetic.POINTS_IN_TIME:
            return False
        in_words = figure.text[0].isalpha()
        counted = not figure.kind and (in_words or pattern("counting").search(self.question))
        is_a_fraction = in_words and figure.kind == "percent"
        is_a_gap = pattern("gap").match(self.claim, figure.start + len(figure.text))
        return bool(
            (counted and figure.value <= _MOST_COUNTED)
            or is_a_fraction
            or is_a_gap
            or pattern("worked_out").search(self.claim)
            or (self.has_data and speaks_of_working_out(self.claim))
        )

    def _is_adjacent(self, figure: Quantity) -> bool:
        """Whether it is the year or the day beside a source's, where a source speaks of "the next year"."""
        if figure.kind not in ("year", "day") or not any(pattern("adjacent_time").search(p.text) for p in self.sources):
            return False
        return any(q.kind == figure.kind and abs(q.value - figure.value) == 1 for q in self._everything())

    def _everything(self) -> list[Quantity]:
        distinct = {(q.value, q.kind, q.size, q.noun): q for found in self.sources.values() for q in found}
        return list(distinct.values())[:_MOST_OPERANDS]

    def _anchored(self, figure: Quantity) -> Iterator[float]:
        others = itertools.product(self.anchors, self._everything())
        return arithmetic.of_pairs(figure, itertools.chain(itertools.combinations(self.anchors, 2), others))

    def _of_series(self, figure: Quantity) -> Iterator[float]:
        """Within a table's column, the values of one key, or the figures with one unit or noun."""
        series: defaultdict[object, list[Quantity]] = defaultdict(list)
        for passage, found in self.sources.items():
            for heading, cell in passage.piece.cells:
                series[heading] += quantities.find(cell)[:1]
            for q in found:
                series[passage.piece.field.keys[-1:] if passage.piece.field else None, q.kind or q.noun].append(q)
        series.pop((None, ""), None)
        for members in series.values():
            yield from arithmetic.of_series(figure, members)
            yield from arithmetic.of_pairs(figure, itertools.combinations(members[:_MOST_IN_SERIES], 2))

    def _of_records(self, figure: Quantity) -> Iterator[float]:
        """Within a sentence, a row or a JSON record."""
        records: defaultdict[int, list[Quantity]] = defaultdict(list)
        for passage, found in self.sources.items():
            records[id(passage.piece.document if passage.piece.field else passage)] += found
        for members in records.values():
            yield from arithmetic.of_pairs(figure, itertools.combinations(members[:_MOST_IN_SERIES], 2))


def speaks_of_working_out(text: str) -> bool:
    return bool(pattern("derived").search(text) or pattern("relative").search(text))


def _reached(figure: Quantity, results: Iterable[float], by_chance: float) -> bool:
    """Whether a result is the figure, while no more than the given share of its neighbours are results too."""
    found = sorted(results)
    low, high = figure.bounds

    def hits(steps: int) -> bool:
        shift = steps * max(figure.place, high - low)
        index = bisect.bisect_left(found, low + shift)
        return index < len(found) and found[index] <= high + shift

    return hits(0) and sum(map(hits, _NEIGHBOURS)) <= by_chance * len(_NEIGHBOURS)
