"""What got better and what got worse between two sets of runs, or between two judges on one."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from drift_otel.evaluation.labelled import RunLabel
from drift_otel.evaluation.score import Measure, rate
from drift_otel.model.report import Decision, Report

Direction = Literal["better", "worse", "changed", "unclear"]

_WITHHELD = ("block", "unchecked")
_SEVERITY: dict[Decision, int] = {"pass": 0, "flag": 1, "unchecked": 2, "block": 2}


@dataclass(frozen=True, slots=True)
class Judged:
    report: Report
    label: RunLabel


class Difference(BaseModel):
    a: Measure
    b: Measure
    interval: tuple[float, float]
    """For B's share less A's, at 95%."""
    direction: Direction


class Change(BaseModel):
    """A question whose decision differs."""

    question: str
    ids: tuple[str, str]
    decisions: tuple[Decision, Decision]
    direction: Direction
    reason: str


class Comparison(BaseModel):
    schema_version: Literal[1] = 1
    names: tuple[str, str]
    counts: tuple[int, int]
    paired: int
    measures: dict[str, Difference]
    changes: list[Change]


def compare(names: tuple[str, str], a: Sequence[Judged], b: Sequence[Judged], of_judges: bool) -> Comparison:
    """An agent is better if fewer of its answers fail. A judge is better only by the labels."""
    pairs = list(zip(a, b, strict=True)) if of_judges else _by_question(a, b)
    sides = [{id(one): _failures(one, of_judges) for one in side} for side in (a, b)]
    measures = {}
    for name in dict.fromkeys(name for side in sides for failures in side.values() for name in failures):
        first, second = (rate(found[name] for found in side.values() if name in found) for side in sides)
        both = [(sides[0][id(x)].get(name), sides[1][id(y)].get(name)) for x, y in pairs]
        if first and second:
            is_quality = not of_judges or name in ("good_withheld", "bad_released", "not_allowed")
            measures[name] = _difference(first, second, Counter(p for p in both if None not in p), is_quality)
    changes = [_change(x, y, of_judges) for x, y in pairs if x.report.decision != y.report.decision]
    changes.sort(key=lambda change: ("worse", "changed", "better").index(change.direction))
    return Comparison(names=names, counts=(len(a), len(b)), paired=len(pairs), measures=measures, changes=changes)


def are_same_runs(a: Sequence[Judged], b: Sequence[Judged]) -> bool:
    """Whether two sets are two judges' reports on one. Then to block less is not, by itself, to do better."""
    said = [[(one.report.question, one.report.answer) for one in side] for side in (a, b)]
    return said[0] == said[1] and {one.report.judge for one in a} != {one.report.judge for one in b}


def _by_question(a: Sequence[Judged], b: Sequence[Judged]) -> list[tuple[Judged, Judged]]:
    """A live run's id is new each time. Repeats of a question are paired in order."""
    waiting: defaultdict[str, deque[Judged]] = defaultdict(deque)
    for one in b:
        waiting[one.report.question or one.report.id].append(one)
    return [(one, same.popleft()) for one in a if (same := waiting[one.report.question or one.report.id])]


def _failures(one: Judged, of_judges: bool) -> dict[str, bool]:
    """For each measure that this run counts in, whether it counts against its side."""
    decision, label = one.report.decision, one.label
    found = {"blocked": decision == "block", "unchecked": decision == "unchecked", "not_passed": decision != "pass"}
    if not of_judges:
        return found | ({} if label.bad is None else {"marked_wrong": label.bad})
    if label.counts and label.bad is not None:
        found["bad_released" if label.bad else "good_withheld"] = label.bad != (decision in _WITHHELD)
    return found | ({"not_allowed": decision not in label.allowed} if label.allowed else {})


def _difference(
    a: Measure, b: Measure, pairs: Counter[tuple[bool | None, bool | None]], is_quality: bool
) -> Difference:
    """Newcombe's interval, from each side's Wilson interval and the correlation between the paired runs."""
    assert a.interval and b.interval and a.total and b.total
    yy, yn, ny, nn = (pairs[x, y] for x in (True, False) for y in (True, False))
    margins, product = (yy + yn) * (ny + nn) * (yy + ny) * (yn + nn), yy * nn - yn * ny
    corrected = max(0, product - pairs.total() / 2) if product > 0 else product
    phi = corrected / math.sqrt(margins) * pairs.total() / math.sqrt(a.total * b.total) if margins else 0

    def reach(x: float, y: float) -> float:
        return math.sqrt(max(0, x * x - 2 * phi * x * y + y * y))

    low = b.value - a.value - reach(b.value - b.interval[0], a.interval[1] - a.value)
    high = b.value - a.value + reach(b.interval[1] - b.value, a.value - a.interval[0])
    clear: Direction = "changed" if not is_quality else "worse" if low > 0 else "better"
    return Difference(a=a, b=b, interval=(low, high), direction="unclear" if low <= 0 <= high else clear)


def _change(a: Judged, b: Judged, of_judges: bool) -> Change:
    def badness(one: Judged) -> int:
        failures = _failures(one, of_judges)
        mistakes = sum(failures.get(name, False) for name in ("good_withheld", "bad_released", "not_allowed"))
        return mistakes if of_judges else _SEVERITY[one.report.decision]

    worse = max(b.report, a.report, key=lambda report: _SEVERITY[report.decision])
    return Change(
        question=b.report.question,
        ids=(a.report.id, b.report.id),
        decisions=(a.report.decision, b.report.decision),
        direction="changed" if badness(a) == badness(b) else "worse" if badness(b) > badness(a) else "better",
        reason=next((f"{claim.text} {claim.reason}" for claim in worse.findings), worse.reason),
    )
