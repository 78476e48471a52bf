"""The figure that a source gives where the claim has another."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from drift_otel.engine.evidence.index import Passage
from drift_otel.judges.checks.arithmetic import POINTS_IN_TIME
from drift_otel.judges.checks.derivation import speaks_of_working_out
from drift_otel.judges.checks.homes import Near, figures_in, share
from drift_otel.judges.checks.mismatch import Mismatch
from drift_otel.text import quantities
from drift_otel.text.quantities import Quantity
from drift_otel.text.words import is_number, month_terms, terms

_JOINT = re.compile(r"[;,，；] |[，；]| (?:and|but|while|whereas) ")

Rival = tuple[Passage, Quantity]


@dataclass(frozen=True, slots=True)
class Rivals:
    text: str
    words: set[str]
    """The claim's terms, less its figures."""
    near: Near
    homes: dict[Quantity, Passage | None]
    """Each of the claim's figures, with the passage that gives it."""

    def in_same_words(self, figure: Quantity, *, is_asked: bool) -> Mismatch | None:
        """From a passage that says what the claim says. The question's own figures yield only to a closer match."""
        home, place = self.homes[figure], _Place(self.text, figure)
        same = place.same_side if is_asked else place.either_side
        rival = next((r for r in self._in_twins(figure) if same(_Place(r[0].text, r[1]))), None)
        if home is None:
            return _differs(figure, rival or self._with_same_digits(figure))
        if home in self._other_homes(figure):
            return None  # Two figures in one passage are no coincidence.
        is_stray = rival and share(self.words, home) < 0.3 * share(self.words, rival[0])
        return _differs(figure, rival) if is_stray else None

    def in_other_column(self, figure: Quantity) -> Mismatch | None:
        """A table's figure from one column, where the claim names another year's."""
        row, said = self.homes[figure], set(terms(self.text))
        cells = [(name, set(terms(name)), quantities.find(cell)) for name, cell in (row.piece.cells if row else ())]
        columns = [named for _, named, found in cells if any(map(figure.states, found))]
        if not row or not columns or any(named & said for named in columns):
            return None
        for heading, named, found in cells:
            if any(map(is_number, named)) and named <= said and len(found) == 1 and not self._is_stated(found[0]):
                reason = f"Under “{heading}” the source says {found[0].text}, not {figure.text}."
                return Mismatch("figure_differs", reason, (row,), "extraction_parsing")
        return None

    def only_count(self, figure: Quantity) -> Mismatch | None:
        """The one count of the same thing in the passages nearest to the claim."""
        alike = ((p, q) for p, found in self.near.items() if share(self.words, p) >= 0.3 for q in found)
        counts = [(p, q) for p, q in alike if not q.kind and figure.rivals(q) and not p.opinion]
        is_only = len({q.value for _, q in counts}) == 1 and not self._is_stated(counts[0][1])
        return _differs(figure, counts[0]) if is_only else None

    def misplaced(self, figure: Quantity) -> Mismatch | None:
        """A source's figure under the words that the same passage gives to another."""
        if (home := self.homes[figure]) is None:
            return None
        clause = _clause(self.text, figure)
        shared = {q: self.words & clause & _clause(home.text, q) for q in figures_in(home)}
        if any(words for q, words in shared.items() if figure.states(q)):
            return None
        for other, words in shared.items():
            if (
                len(words) > 1
                and figure.rivals(other)
                and not any(map(is_number, clause.intersection(terms(other.text))))
            ):
                reason = f"The source gives {figure.text} for something else, and {other.text} for this."
                return Mismatch("misplaced", reason, (home,), "entity_attribute_mapping")
        return None

    def _in_twins(self, figure: Quantity) -> Iterator[Rival]:
        """Passages with the claim's words, each with a figure of the same kind that the claim does not have."""
        # Where the passage with the claim's other figures has one of this kind, that is what the claim speaks of.
        is_placed = any(figure.rivals(q) for home in self._other_homes(figure) for q in figures_in(home))
        clause = set() if self.homes[figure] else self.words & _clause(self.text, figure)
        is_plain = len(clause) > 2 and not speaks_of_working_out(self.text)
        for passage, found in self.near.items():
            own = 2 * len(self.words.intersection(passage.terms)) >= len(self.words) > 1
            alike = (own and share(self.words, passage) >= 0.7) or (is_plain and clause.issubset(passage.terms))
            is_twin = alike and (not is_placed or any(map(self._is_stated, found)))
            if is_twin and not passage.opinion and not any(map(figure.states, found)):
                yield from ((passage, q) for q in found if figure.rivals(q) and not self._is_stated(q))

    def _with_same_digits(self, figure: Quantity) -> Rival | None:
        """A source's figure that was copied with another unit or scale."""
        if len(_digits(figure)) < 2 or figure.kind in ("", *POINTS_IN_TIME):
            return None
        related = (p for p in self.near if not self.words.isdisjoint(p.terms) and not p.opinion)
        found = ((p, q) for p in related for q in self.near[p])
        return next(((p, q) for p, q in found if q.kind == figure.kind and _digits(q) == _digits(figure)), None)

    def _other_homes(self, figure: Quantity) -> list[Passage]:
        return [home for other, home in self.homes.items() if home and other != figure]

    def _is_stated(self, source: Quantity) -> bool:
        return any(figure.states(source) for figure in self.homes)


def _differs(figure: Quantity, rival: Rival | None) -> Mismatch | None:
    if rival is None:
        return None
    reason = f"The source says {rival[1].text}, not {figure.text}."
    return Mismatch("figure_differs", reason, (rival[0],), "extraction_parsing")


def _digits(figure: Quantity) -> str:
    return "".join(re.findall(r"[\d.]", figure.text)).strip(".")


def _clause(text: str, figure: Quantity) -> set[str]:
    before, after = _JOINT.split(text[: figure.start])[-1], _JOINT.split(text[figure.start :])[0]
    return set(terms(before + after))


class _Place:
    """The words next to a figure, which say what it is a figure of."""

    def __init__(self, text: str, figure: Quantity) -> None:
        before, after = (
            [term for term in terms(part) if not is_number(term) and term not in month_terms()]
            for part in (text[: figure.start], text[figure.start + len(figure.text) :])
        )
        self.before, self.after = set(before[-2:]), set(after[:2])

    def same_side(self, other: "_Place") -> bool:
        return bool(self.before & other.before or self.after & other.after)

    def either_side(self, other: "_Place") -> bool:
        return bool((self.before | self.after) & (other.before | other.after))
