"""What can be worked out from some figures, in the unit of the figure that is wanted."""

import datetime
import itertools
import statistics
from collections.abc import Iterable, Iterator, Sequence

from drift_otel.text import dates, quantities
from drift_otel.text.quantities import Quantity

POINTS_IN_TIME = ("year", "day", "clock")
_MONEY = ("dollar", "euro", "sterling")
_DAY, _YEAR = 86_400, 31_557_600
_MULTIPLES = (2, 12, 100, 1e3, 1e4, 1e6, 1e9)
"""Double, a year's worth of a month, and the scales at which records hold amounts."""

Pairs = Iterable[tuple[Quantity, Quantity]]


def follows(figure: Quantity, inputs: Sequence[Quantity], nearby: Sequence[Quantity]) -> bool:
    """From the claim's own sourced figures, or, if it has fewer than two, from those beside its evidence."""
    amounts = amounts_among(inputs if len(inputs) > 1 else [*inputs, *nearby])[:8]
    groups = (group for size in range(2, len(amounts) + 1) for group in itertools.combinations(amounts, size))
    points = [q for q in [*inputs, *nearby][:16] if q.kind in POINTS_IN_TIME]
    results = itertools.chain(
        (result for group in groups for result in of_series(figure, group)),
        of_pairs(figure, itertools.combinations(amounts, 2)),
        of_pairs(figure, itertools.combinations(points, 2)),
    )
    return figure.kind not in POINTS_IN_TIME and any(map(figure.covers, results))


def amounts_among(figures: Sequence[Quantity]) -> list[Quantity]:
    return [figure for figure in figures if figure.kind not in POINTS_IN_TIME]


def conversions(wanted: Quantity, figures: Sequence[Quantity]) -> Iterator[float]:
    """Into another unit. A record gives its unit in a key, or nowhere, so a plain number may be in any."""
    for figure in amounts_among(figures):
        if wanted.kind == "fahrenheit" and figure.kind in ("", "celsius"):
            yield figure.value * 1.8 + 32
        elif wanted.kind == "celsius" and figure.kind in ("", "fahrenheit"):
            yield from (abs(figure.value - 32) / 1.8, abs(figure.value - 273.15))
        elif not figure.kind:
            yield from (figure.value * size / wanted.size for size in quantities.sizes(wanted.kind))


def multiples(wanted: Quantity, figures: Sequence[Quantity]) -> Iterator[float]:
    for figure in amounts_among(figures):
        if wanted.kind == figure.kind == "percent":
            yield 100 - figure.value
        elif wanted.kind != "percent" and figure.kind in ("", wanted.kind):
            value = _in_unit_of(wanted, figure)
            yield from (result for factor in _MULTIPLES for result in (value * factor, value / factor))


def of_series(wanted: Quantity, series: Sequence[Quantity]) -> Iterator[float]:
    values = [_in_unit_of(wanted, q) for q in amounts_among(series) if _fits(wanted, q)]
    if len(values) > 1:
        yield from (sum(values), sum(values) / len(values), statistics.median(values))


def of_pairs(wanted: Quantity, pairs: Pairs) -> Iterator[float]:
    for pair in pairs:
        for a, b in (pair, pair[::-1]):
            if wanted.kind in POINTS_IN_TIME:
                yield from _shifts(wanted, a, b)
            elif a.kind in POINTS_IN_TIME or b.kind in POINTS_IN_TIME:
                yield from _lapses(wanted, a, b)
            else:
                yield from (_shares if wanted.kind == "percent" else _amounts)(wanted, a, b)


def _amounts(wanted: Quantity, a: Quantity, b: Quantity) -> Iterator[float]:
    x, y = _in_unit_of(wanted, a), _in_unit_of(wanted, b)
    if a.kind == b.kind and not wanted.kind and b.value:
        yield a.value * a.size / (b.value * b.size)
    if not _fits(wanted, a):
        return
    if _alike(a, b):
        yield from (x + y, x - y)
    if not (wanted.kind or a.kind or b.kind) and max(x, y) < 1:
        yield 100 * (x - y)  # In points.
    if b.kind == "percent":
        yield from (x * y / 100, x * (1 + y / 100), x * (1 - y / 100))
    elif y:
        yield x / y
        if not (a.kind and a.kind == b.kind):
            yield from (x * y, x * y / 100)  # The second, as for a value that is given per hundred.


def _shares(_: Quantity, a: Quantity, b: Quantity) -> Iterator[float]:
    x, y = a.value * a.size, b.value * b.size
    if a.kind == b.kind == "percent":
        yield from (x + y, x - y)
    elif not a.kind and not b.kind and max(x, y) < 1:
        yield 100 * (x - y)
    if y and _alike(a, b):
        yield from (100 * x / y, 100 * abs(x - y) / y)


def _lapses(wanted: Quantity, a: Quantity, b: Quantity) -> Iterator[float]:
    """The time between two years, of which the last may not be over, two days, or two times of day."""
    if a.kind != b.kind or wanted.kind not in ("", "duration"):
        return
    if a.kind == "year":
        lapses, unit = [a.value - b.value, a.value - b.value - 1], _YEAR
    elif a.kind == "day":
        days = (_day_of_year(a) - _day_of_year(b)) % 365
        lapses, unit = [days, days + 1], _DAY
    else:
        lapses, unit = [a.value - b.value], 60
    for lapse in lapses:
        yield lapse * unit / wanted.size if wanted.kind else lapse
        if a.kind == "clock":
            yield lapse / 60 if not wanted.kind else lapse / wanted.size  # "3:52" may be minutes and seconds.


def _shifts(wanted: Quantity, start: Quantity, length: Quantity) -> Iterator[float]:
    """The year, the day of the month or the time of day that lies a given time before or after another."""
    if start.kind != wanted.kind or length.kind != "duration":
        return
    for seconds in (length.value * length.size, -length.value * length.size):
        if wanted.kind == "day":
            days = _day_of_year(wanted) - _day_of_year(start) - round(seconds / _DAY)
            yield wanted.value - ((days + 182) % 365 - 182)
        elif wanted.kind == "clock":
            yield (start.value + seconds / 60) % 1440
        elif abs(seconds) >= _YEAR:
            yield start.value + seconds / _YEAR


def _day_of_year(day: Quantity) -> float:
    month = dates.month_names().index(day.noun) + 1
    return datetime.date(2001, month, 1).timetuple().tm_yday + day.value


def _alike(a: Quantity, b: Quantity) -> bool:
    return a.kind == b.kind or ("" in (a.kind, b.kind) and "percent" not in (a.kind, b.kind))


def _fits(wanted: Quantity, figure: Quantity) -> bool:
    """A number may leave its unit unsaid, but then it does not count something else."""
    return _alike(wanted, figure) if wanted.kind else not (figure.kind in _MONEY and wanted.noun)


def _in_unit_of(wanted: Quantity, figure: Quantity) -> float:
    return figure.value * figure.size / wanted.size if figure.kind == wanted.kind else figure.value
