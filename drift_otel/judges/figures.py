"""Finds each of a claim's figures in the evidence, in any unit or rounding, or the figure that contradicts it."""

import re
from collections.abc import Iterator
from dataclasses import replace

from drift_otel.engine.evidence import Evidence, Passage
from drift_otel.judges import arithmetic
from drift_otel.judges.mismatch import Findings, Mismatch
from drift_otel.text import quantities
from drift_otel.text.lexicon import pattern, table
from drift_otel.text.quantities import Quantity
from drift_otel.text.words import content_terms, is_number, terms

_IN_UNITS_OF = re.compile(r"\bin (thousand|million|billion)s\b", re.IGNORECASE)
_MOST_FIGURES = 24
_SHORT_RESULT = 60
"""Passages in a result that is so small that any of its figures may have gone into a sum."""


def check(text: str, near: list[Passage], evidence: Evidence, given: str) -> Findings:
    figures = _Figures(text, near, evidence, given)
    return sum(map(figures.check, figures.stated), Findings())


class _Figures:
    def __init__(self, text: str, near: list[Passage], evidence: Evidence, given: str) -> None:
        self._text, self._evidence, self._given = text, evidence, given
        self.stated = quantities.find(text)[:_MOST_FIGURES]
        of_figures = {term for figure in self.stated for term in terms(figure.text)}
        self._words = {term for term in content_terms(text) if not is_number(term)} - of_figures
        self._near = {passage: _figures_in(passage) for passage in near} if self.stated else {}
        self._homes = {figure: _home(figure, self._words, self._near, evidence) for figure in self.stated}
        asked = quantities.find(given) if self.stated else []
        self._asked = [figure for figure in self.stated if any(map(figure.states, asked))]
        self._inputs = [figure for figure in self.stated if self._homes[figure] or figure in self._asked]

    def check(self, figure: Quantity) -> Findings:
        home, confirmed = self._homes[figure], frozenset(terms(figure.text))
        if home is None and pattern("derived").search(f"{self._text} {self._given}"):
            nearby = [q for found in list(self._near.values())[:5] for q in found]
            if arithmetic.follows(figure, self._inputs, nearby):
                return Findings(confirmed=confirmed)
        if wrong := (_other_column(figure, self.stated, self._text, home) if home else self._wrong_sum(figure)):
            return Findings((wrong,))
        if rival := self._rival(figure):
            reason = f"The source says {rival[1].text}, not {figure.text}."
            return Findings((Mismatch("figure_differs", reason, (rival[0],), "extraction_parsing"),))
        if figure in self._inputs:
            return Findings(confirmed=confirmed, passages=(home,) if home else ())
        unsourced = f"No source gives the figure {figure.text.rstrip('.')}"
        if arithmetic.may_follow(figure, self._text, self._given, self._in_short_results()):
            return Findings((Mismatch("aside", f"{unsourced}, though it may be worked out."),))
        return Findings((Mismatch("figure", f"{unsourced}."),))

    def _rival(self, figure: Quantity) -> tuple[Passage, Quantity] | None:
        """A source's figure for the same thing. The question's own figures yield only to a closer match."""
        home, place = self._homes[figure], _Place(self._text, figure)
        same = place.same_side if figure in self._asked else place.either_side
        rivals = _rivals(figure, self.stated, self._words, self._near)
        rival = next(((passage, other) for passage, other in rivals if same(_Place(passage.text, other))), None)
        if home is None:
            return rival or _same_digits(figure, self._words, self._near)
        return rival if rival and _share(self._words, home) < 0.3 * _share(self._words, rival[0]) else None

    def _wrong_sum(self, figure: Quantity) -> Mismatch | None:
        inputs = self._inputs
        spelled_out = 1 < len(arithmetic.amounts_among(inputs)) == len(inputs) == len(self.stated) - 1
        if not spelled_out or figure in inputs or not pattern("total").search(self._text):
            return None
        reason = f"{figure.text} does not follow from {' and '.join(q.text for q in inputs)}."
        return Mismatch("arithmetic", reason, tuple(filter(None, map(self._homes.get, inputs))), "calculation")

    def _in_short_results(self) -> list[Quantity]:
        results = (self._evidence.of(step_id) for step_id in list(self._evidence.steps)[-4:])
        return [q for result in results if len(result) <= _SHORT_RESULT for p in result for q in _figures_in(p)][:40]


def _figures_in(passage: Passage) -> list[Quantity]:
    """A passage's figures, also at the scale that its table's heading or its field's name gives them."""
    found = quantities.find(passage.text, passage.step.output)
    heading = _IN_UNITS_OF.search(passage.step.output, 0, 2000)
    factor = table()["scales"][heading[1].lower()] if heading else 0.01 if "cents:" in passage.text else 1
    return found + [
        replace(q, value=q.value * factor, kind="") for q in found if factor != 1 and q.kind in ("", "year")
    ]


def _same_digits(
    figure: Quantity, words: set[str], near: dict[Passage, list[Quantity]]
) -> tuple[Passage, Quantity] | None:
    """A source's figure that was copied with another unit or scale."""
    digits = _digits(figure)
    for passage, found in near.items():
        for other in found if len(digits) > 1 and not words.isdisjoint(passage.terms) and not passage.opinion else ():
            if (
                figure.kind == other.kind
                and figure.kind not in ("", *arithmetic.POINTS_IN_TIME)
                and _digits(other) == digits
            ):
                return passage, other
    return None


def _digits(figure: Quantity) -> str:
    return "".join(re.findall(r"[\d.]", figure.text)).strip(".")


def _other_column(figure: Quantity, stated: list[Quantity], text: str, row: Passage) -> Mismatch | None:
    """A table's figure from one column, where the claim names another year's."""
    said = set(terms(text))
    cells = [(heading, set(terms(heading)), quantities.find(cell)) for heading, cell in row.piece.cells]
    columns = [named for _, named, found in cells if any(map(figure.states, found))]
    if not columns or any(named & said for named in columns):
        return None
    for heading, named, found in cells:
        if (
            any(map(is_number, named))
            and named <= said
            and len(found) == 1
            and not any(q.states(found[0]) for q in stated)
        ):
            reason = f"Under “{heading}” the source says {found[0].text}, not {figure.text}."
            return Mismatch("figure_differs", reason, (row,), "extraction_parsing")
    return None


class _Place:
    """The words next to a figure, which say what it is a figure of."""

    def __init__(self, text: str, figure: Quantity) -> None:
        months = terms(" ".join(table()["months"]))
        before, after = (
            [term for term in terms(part) if not is_number(term) and term not in months]
            for part in (text[: figure.start], text[figure.start + len(figure.text) :])
        )
        self.before, self.after = set(before[-2:]), set(after[:2])

    def same_side(self, other: "_Place") -> bool:
        return bool(self.before & other.before or self.after & other.after)

    def either_side(self, other: "_Place") -> bool:
        return bool((self.before | self.after) & (other.before | other.after))


def _home(figure: Quantity, words: set[str], near: dict[Passage, list[Quantity]], evidence: Evidence) -> Passage | None:
    """The passage that gives a figure, and shares most of the claim's words."""
    homes = [p for p, found in near.items() if any(map(figure.states, found))]
    for term in filter(is_number, terms(" ".join(_spellings(figure)))):
        spelled = sorted(evidence.containing(term), key=lambda p: -len(words.intersection(p.terms)))[:8]
        homes += [p for p in spelled if any(map(figure.states, _figures_in(p)))]
    return max(homes, key=lambda p: _share(words, p), default=None)


def _spellings(figure: Quantity) -> Iterator[str]:
    """As written, and as a record might hold it: in cents, as an hour of the day, or as a fraction."""
    yield from (figure.text, figure.text.replace(".", ""))
    if figure.kind in ("clock", "percent"):
        yield f"{figure.value // 60 if figure.kind == 'clock' else figure.value / 100:g}"


def _rivals(
    figure: Quantity, stated: list[Quantity], words: set[str], near: dict[Passage, list[Quantity]]
) -> Iterator[tuple[Passage, Quantity]]:
    """Passages that say what the claim says, each with a figure of the same kind that the claim does not have."""
    for passage, found in near.items():
        alike = len(words) > 1 and _share(words, passage) >= 0.7 and 2 * len(words & {*passage.terms}) >= len(words)
        if alike and not passage.opinion and not any(map(figure.states, found)):
            yield from ((passage, q) for q in found if figure.rivals(q) and not any(s.states(q) for s in stated))


def _share(words: set[str], passage: Passage) -> float:
    return len(words & {*passage.terms, *terms(passage.title)}) / max(1, len(words))
