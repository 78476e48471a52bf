"""Finds each of a claim's figures in the evidence, in any unit or rounding, or redoes the sum that gives it."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from drift_otel.engine.evidence import Evidence, Passage
from drift_otel.judges.mismatch import Findings, Kind, Mismatch
from drift_otel.text import quantities
from drift_otel.text.lexicon import table
from drift_otel.text.quantities import Quantity
from drift_otel.text.words import content_terms, is_number, terms

_DERIVED = re.compile(
    r"\b(?:total|together|sum|combined|altogether|difference|apart|average|mean|times|product|ratio|share|increase|"
    r"decrease|more|fewer|less|older|younger|later|earlier|longer|aged?|old|how long|after|takes?|took|lasted|"
    r"grew|rose|fell|per)\b|[=+×÷]",
    re.IGNORECASE,
)
_TOTAL = re.compile(r"\b(?:total|together|sum|combined|altogether|difference)\b|=", re.IGNORECASE)
_COUNTING = re.compile(r"\bhow many\b|\bnumber of\b|\bcount\b", re.IGNORECASE)
_IN_UNITS_OF = re.compile(r"\bin (thousand|million|billion)s\b", re.IGNORECASE)
_POINTS_IN_TIME = ("year", "day", "clock")
_MOST_FIGURES = 24
_MOST_COUNTED = 20


def check(text: str, near: list[Passage], evidence: Evidence, given: str) -> Findings:
    stated = quantities.find(text)[:_MOST_FIGURES]
    if not stated:
        return Findings()
    words = {t for t in content_terms(text) if not is_number(t)} - {t for q in stated for t in terms(q.text)}
    sourced = {passage: _figures_in(passage) for passage in near}
    asked = quantities.find(given)
    homes = {figure: _home(figure, words, sourced, evidence) for figure in stated}
    inputs = [figure for figure in stated if homes[figure] or any(map(figure.states, asked))]
    found = Findings()
    for figure in stated:
        home, confirmed = homes[figure], frozenset(terms(figure.text))
        rivals = _rivals(figure, stated, words, sourced)
        place = _Place(text, figure)
        same = place.same_side if any(map(figure.states, asked)) else place.either_side
        rival = next(((p, other) for p, other in rivals if same(_Place(p.text, other))), None)
        if home is None:
            rival = rival or _same_digits(figure, words, sourced)
        elif misread := _other_column(figure, stated, text, home):
            found += Findings((misread,))
            continue
        if rival and (home is None or _share(words, home) < 0.3 * _share(words, rival[0])):
            reason = f"The source says {rival[1].text}, not {figure.text}."
            mismatch = Mismatch("figure_differs", reason, (rival[0],), "extraction_parsing")
        elif figure in inputs:
            found += Findings(confirmed=confirmed, passages=(home,) if home else ())
            continue
        else:
            kind: Kind = "aside" if _is_aside(figure, text, given) else "figure"
            mismatch = Mismatch(kind, f"No source gives the figure {figure.text.rstrip('.')}.")
        if home is None and _DERIVED.search(f"{text} {given}"):
            others = [q for passage in near[:5] for q in sourced[passage]]
            pool = inputs if len(inputs) > 1 else [*inputs, *others]
            amounts = [q for q in pool if q.kind not in _POINTS_IN_TIME][:8]
            if any(map(figure.covers, itertools.chain(_results(amounts), _lapses([*inputs, *others][:16])))):
                found += Findings(confirmed=confirmed)
                continue
            if len(amounts) > 1 and amounts == inputs and len(inputs) == len(stated) - 1 and _TOTAL.search(text):
                reason = f"{figure.text} does not follow from {' and '.join(q.text for q in inputs)}."
                mismatch = Mismatch("arithmetic", reason, tuple(filter(None, map(homes.get, inputs))), "calculation")
        found += Findings((mismatch,))
    return found


def _figures_in(passage: Passage) -> list[Quantity]:
    """A passage's figures, also at the scale that its table's heading or its field's name gives them."""
    found = quantities.find(passage.text, passage.step.output)
    heading = _IN_UNITS_OF.search(passage.step.output, 0, 2000)
    factor = table()["scales"][heading[1].lower()] if heading else 0.01 if "cents:" in passage.text else 1
    return found + [
        replace(q, value=q.value * factor, kind="") for q in found if factor != 1 and q.kind in ("", "year")
    ]


def _is_aside(figure: Quantity, text: str, question: str) -> bool:
    """Whether it is a gloss in brackets, such as a conversion, or a number that the agent may have counted."""
    before = text[: figure.start]
    counted = not figure.kind and figure.value <= _MOST_COUNTED and _COUNTING.search(question)
    return before.count("(") > before.count(")") or bool(counted)


def _same_digits(
    figure: Quantity, words: set[str], near: dict[Passage, list[Quantity]]
) -> tuple[Passage, Quantity] | None:
    """A source's figure that was copied with another unit or scale."""
    digits = _digits(figure)
    for passage, found in near.items():
        for other in found if len(digits) > 1 and not words.isdisjoint(passage.terms) and not passage.opinion else ():
            if figure.kind == other.kind and figure.kind not in ("", *_POINTS_IN_TIME) and _digits(other) == digits:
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
    for term in filter(is_number, [*terms(figure.text), *terms(figure.text.replace(".", ""))]):
        spelled = sorted(evidence.containing(term), key=lambda p: -len(words.intersection(p.terms)))[:8]
        homes += [p for p in spelled if any(map(figure.states, _figures_in(p)))]
    return max(homes, key=lambda p: _share(words, p), default=None)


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


def _results(inputs: Sequence[Quantity]) -> Iterator[float]:
    values = [q.value for q in inputs]
    for size in range(2, len(values) + 1):
        for group in itertools.combinations(values[:8], size):
            yield sum(group)
            yield sum(group) / size
    for a, b in itertools.permutations(values, 2):
        yield from (a - b, a * b, a * b / 100)
        if b:
            yield from (a / b, 100 * a / b, 100 * abs(a - b) / b)


def _lapses(points: Sequence[Quantity]) -> Iterator[float]:
    """The time between two years, of which the last may not be over, or between two times of day."""
    for a, b in itertools.permutations(points, 2):
        if a.kind == b.kind == "year" and a.value > b.value:
            yield from (a.value - b.value, a.value - b.value - 1)
        elif a.kind == b.kind == "clock" and a.value > b.value:
            yield from (a.value - b.value, (a.value - b.value) / 60)
