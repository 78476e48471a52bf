"""Whether a figure that no source gives follows from figures that one does."""

import itertools
import re
from collections.abc import Iterator, Sequence

from drift_otel.text.lexicon import pattern
from drift_otel.text.quantities import Quantity

POINTS_IN_TIME = ("year", "day", "clock")
_MOST_COUNTED = 20


def follows(figure: Quantity, inputs: Sequence[Quantity], nearby: Sequence[Quantity]) -> bool:
    """From the claim's own sourced figures, or, if it has fewer than two, from those beside its evidence."""
    amounts = amounts_among(inputs if len(inputs) > 1 else [*inputs, *nearby])[:8]
    results = itertools.chain(_of_groups(amounts), _of_pairs(amounts), _lapses([*inputs, *nearby][:16]))
    return any(map(figure.covers, results))


def may_follow(figure: Quantity, text: str, question: str, anywhere: Sequence[Quantity]) -> bool:
    """Whether the agent may well have worked it out, in a way that we cannot redo. That is a doubt, not a fault."""
    before = text[: figure.start]
    if before.count("(") > before.count(")"):
        return True  # A gloss, such as the same temperature on another scale.
    if figure.kind in POINTS_IN_TIME:
        return False
    counted = figure.text[0].isalpha() or (not figure.kind and pattern("counting").search(question))
    if (counted and figure.value <= _MOST_COUNTED) or pattern("worked_out").search(text):
        return True
    # Among many figures some pair gives any round number, so only a precise one says anything.
    amounts = amounts_among(anywhere)
    results = itertools.chain(_of_pairs(amounts), (q.value * shift for q in anywhere for shift in (1e-3, 1e3)))
    precise = len(re.sub(r"\D", "", figure.text).strip("0")) > 2 or (figure.kind == "percent" and "." in figure.text)
    return precise and any(map(figure.covers, results))


def amounts_among(figures: Sequence[Quantity]) -> list[Quantity]:
    return [figure for figure in figures if figure.kind not in POINTS_IN_TIME]


def _of_groups(amounts: Sequence[Quantity]) -> Iterator[float]:
    for size in range(2, len(amounts) + 1):
        for group in itertools.combinations((q.value for q in amounts), size):
            yield from (sum(group), sum(group) / size)


def _of_pairs(amounts: Sequence[Quantity]) -> Iterator[float]:
    for a, b in itertools.permutations((q.value for q in amounts), 2):
        yield from (a + b, a - b, a * b, a * b / 100)
        if b:
            yield from (a / b, 100 * a / b, 100 * abs(a - b) / b)


def _lapses(points: Sequence[Quantity]) -> Iterator[float]:
    """The time between two years, of which the last may not be over, or between two times of day."""
    for a, b in itertools.permutations(points, 2):
        if a.kind == b.kind == "year" and a.value > b.value:
            yield from (a.value - b.value, a.value - b.value - 1)
        elif a.kind == b.kind == "clock" and a.value > b.value:
            yield from (a.value - b.value, (a.value - b.value) / 60)
