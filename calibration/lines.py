"""Draws the lines between the grades on cross-validated scores, and says what they achieve."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import mode
from typing import NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from calibration.examples import Example
from calibration.regression import Array, Fit
from drift_otel.judges.local import reading
from drift_otel.judges.rules import may_be_direct
from drift_otel.judges.scale import Kind, Signals

MOST_GOOD_BLOCKED = 0.026
"""In any one file. It leaves a margin under 5% for answers that the fit has not seen."""
_CANDIDATES = np.arange(-4, 6, 0.05)
_EVEN_ODDS = 0.15
"""With a little play. A claim that is likelier unsupported than not is never `direct`."""

Lines = dict[str, dict[Kind, float]]


@dataclass(frozen=True, slots=True)
class Scored:
    """One file. A run is as doubtful as its worst claim."""

    name: str
    kind: Kind
    bad: NDArray[np.bool_]
    labels: NDArray[np.str_]
    for_weak: Array
    for_block: Array
    conflicts: NDArray[np.bool_]

    def balanced_accuracy(self, line: float) -> float:
        doubted = self.for_weak > line
        return float(doubted[self.bad].mean() + (~doubted[~self.bad]).mean()) / 2

    def blocked(self, line: float, *, bad: bool) -> float:
        return float((self.for_block > line)[self.bad == bad].mean())

    def macro_f1(self, weak: float, block: float) -> float:
        blocking = np.where(self.conflicts, "conflicting", "missing")
        grades = np.where(self.for_weak <= weak, "direct", np.where(self.for_block > block, blocking, "weak"))
        pairs = [(self.labels == grade, grades == grade) for grade in set(self.labels)]
        return float(np.mean([2 * (true & said).sum() / (true.sum() + said.sum()) for true, said in pairs]))


def draw(
    examples: Sequence[Example], fit: Fit, signals: Sequence[Signals], graded: Mapping[int, str]
) -> tuple[Lines, list[str]]:
    """The lines, and a row of figures a file. `graded` has the head's grade for some examples, by their index."""
    lines: Lines = {"weak_above": {}, "block_above": {}}
    figures: list[str] = []
    for kind in get_args(Kind):
        flagged_alone = fit.scores_alone > lines["weak_above"].get("alone", np.inf)
        rows = [
            _row(example, fit.scores[i], flagged_alone[i], signals[i], graded.get(i))
            for i, example in enumerate(examples)
        ]
        files = [file for file in _by_file(rows) if file.kind == kind]
        weak = _best(lambda line, files=files: sum(f.balanced_accuracy(line) for f in files), _EVEN_ODDS)
        block = max(weak, _by_f1(files, weak) if kind == "alone" else _by_false_blocks(files))
        lines["weak_above"][kind], lines["block_above"][kind] = round(weak, 2), round(block, 2)
        figures += _describe(files, weak, block)
    return lines, figures


class _Row(NamedTuple):
    example: Example
    for_weak: float
    for_block: float
    conflicts: bool


def _row(example: Example, score: float, flagged_alone: bool, signals: Signals, graded: str | None) -> _Row:
    """Where the judge's other rules overrule the score, it is made infinite."""
    decisive = example.comparison.setting.decisive
    if example.refuted or reading.refutes(example.comparison, signals):
        return _Row(example, np.inf, np.inf, example.refuted != "missing")
    doubted = (decisive and flagged_alone) or reading.unproven(example.comparison, signals)
    for_weak = np.inf if doubted or not may_be_direct(example.comparison) else score
    if graded:
        return _Row(example, for_weak, -np.inf if graded == "weak" else np.inf, graded == "conflicting")
    may_block = example.may_block and not example.is_paraphrase
    return _Row(example, for_weak, score if may_block else -np.inf, reading.contradicts(signals))


def _by_file(rows: list[_Row]) -> Iterator[Scored]:
    files: dict[str, dict[str, list[_Row]]] = {}
    for row in rows:
        files.setdefault(row.example.file, {}).setdefault(row.example.unit, []).append(row)
    for name, file in files.items():
        units = list(file.values())
        firsts = [unit[0].example for unit in units]
        yield Scored(
            name,
            mode(example.comparison.setting.kind for example in firsts),
            np.array([example.bad for example in firsts]),
            np.array([example.label for example in firsts]),
            np.array([max(row.for_weak for row in unit) for unit in units]),
            np.array([max(row.for_block for row in unit) for unit in units]),
            np.array([unit[0].conflicts for unit in units]),
        )


def _by_f1(files: list[Scored], weak: float) -> float:
    graded = [file for file in files if "missing" in file.labels]
    return _best(lambda line: sum(file.macro_f1(weak, max(line, weak)) * len(file.labels) for file in graded))


def _by_false_blocks(files: list[Scored]) -> float:
    safe = (line for line in _CANDIDATES if all(f.blocked(line, bad=False) <= MOST_GOOD_BLOCKED for f in files))
    return float(next(safe, _CANDIDATES[-1]))


def _describe(files: Sequence[Scored], weak: float, block: float) -> Iterator[str]:
    for file in files:
        figures = [f"balanced accuracy {file.balanced_accuracy(weak):.1%}"]
        if file.kind != "alone":
            figures.append(f"good blocked {file.blocked(block, bad=False):.1%}")
            figures.append(f"bad blocked {file.blocked(block, bad=True):.1%}")
        elif "missing" in file.labels:
            figures.append(f"macro-F1 {file.macro_f1(weak, block):.3f}")
        yield f"{file.name}: {', '.join(figures)}"


def _best(merit: Callable[[float], float], highest: float = np.inf) -> float:
    """The middle of the smoothed curve's flat top, so as not to chase a lucky step."""
    merits = np.convolve([merit(line) for line in _CANDIDATES], np.hanning(17), mode="same")
    merits[highest < _CANDIDATES] = 0
    return float(np.median(_CANDIDATES[merits >= 0.995 * merits.max()]))
