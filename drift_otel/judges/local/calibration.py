"""From the model's reading and a few look-ups to one measure of doubt, and the lines that are drawn on it."""

import json
import math
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING

from drift_otel.judges.checks import exact
from drift_otel.judges.checks.comparison import Comparison
from drift_otel.judges.local import inputs

if TYPE_CHECKING:
    from drift_otel.judges.local.checker import Reading


@dataclass(frozen=True, slots=True)
class Scale:
    """A logistic regression's weights, and the log odds above which a claim is flagged and blocked."""

    weights: dict[str, float]
    flag_above: float
    block_above: float

    def doubt(self, found: dict[str, float]) -> float:
        return sum(self.weights.get(name, 0.0) * value for name, value in found.items())

    def risk(self, doubt: float) -> float:
        return 0.5 + math.tanh((doubt - self.block_above) / 2) / 2


@cache
def scale(name: str) -> Scale:
    return Scale(**json.loads(files(__package__).joinpath("weights", "scales.json").read_bytes())[name])


def setting(comparison: Comparison) -> str:
    """Which scale a claim is measured on."""
    return comparison.entry.role if comparison.entry.role in ("answer", "claim") else "sentence"


def features(comparison: Comparison, reading: "Reading") -> dict[str, float]:
    found = looked_up(comparison) | read_off(reading)
    # The model is surer where it was shown all that bears on the claim.
    shown = 1 - found["left_out"]
    return found | {f"{name}, all shown": max(0.0, found[name]) * shown for name in ("at_fault", "absent_figures")}


def looked_up(comparison: Comparison) -> dict[str, float]:
    matches = [match for *_, match in comparison.matches]
    return {
        "constant": 1.0,
        "multilingual": float(not inputs.is_in_english(comparison)),
        "absent_figures": float(min(2, matches.count("absent_figure"))),
        "differs": float(
            any(f.basis == "absent" and exact.differing(comparison, f.quantity) for f in comparison.figures)
        ),
        "unknown_names": float(min(2, len(comparison.unknown_names))),
        "absent_words": matches.count("absent") / (3 + len(matches)),
        "elsewhere": matches.count("elsewhere") / (3 + len(matches)),
        "left_out": sum(passage not in comparison.shown for passage in comparison.ranking) / 16,
        "length": math.log1p(len(matches)) - 2,
        "from_record": float(any(passage.piece.fields for passage in comparison.ranking[:3])),
        "in_list": float(comparison.entry.form != "prose"),
    }


def read_off(reading: "Reading") -> dict[str, float]:
    direct, weak, missing, conflicting = reading.grades
    good = _either(direct, weak)
    return {
        "at_fault": (_either(missing, conflicting) - good) / 2,
        "conflicting": (conflicting - good) / 2,
        "weak": (weak - direct) / 2,
        "worst_word": max(reading.words, default=0.0) / 2,
    }


def _either(first: float, second: float) -> float:
    return max(first, second) + math.log1p(math.exp(-abs(first - second)))
