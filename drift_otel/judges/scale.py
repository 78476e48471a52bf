"""Turns signals into one measure of doubt, with the weights in `calibration.json`."""

import json
import math
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, Literal

Signals = dict[str, float]
Kind = Literal["alone", "prose", "record"]

_USUAL_LENGTH = 2.2


@dataclass(frozen=True, slots=True)
class Setting:
    """Where a claim stands: by itself, in an answer drawn from prose, or in one drawn from a record of attributes.

    A claim by itself is held to every word. A sentence in an answer may sum up or lean on its neighbours, and the more
    of them there are, the likelier that one looks bad by chance.
    """

    kind: Kind = "alone"
    company: int = 0
    decisive: bool = False
    """Whether it is flagged as strictly as a claim by itself. It is still blocked only as readily as any sentence."""


@dataclass(frozen=True, slots=True)
class Doubt:
    margin: float
    """Above zero, the claim is not `direct`. In log odds."""
    risk: float
    """0.5 at the point where the default strictness blocks."""


@dataclass(frozen=True, slots=True)
class Scale:
    """A logistic regression, and for each setting the lines drawn on it."""

    weights: dict[str, float]
    weak_above: dict[Kind, float]
    block_above: dict[Kind, float]

    def doubt(self, signals: Signals, setting: Setting) -> Doubt:
        score = self.score(signals, setting)
        margin = score - self.weak_above[setting.kind]
        if setting.decisive:
            margin = max(margin, self.score(signals, Setting()) - self.weak_above["alone"])
        return Doubt(margin, logistic(score - self.block_above[setting.kind]))

    def score(self, signals: Signals, setting: Setting) -> float:
        return sum(self.weights.get(name, 0.0) * value for name, value in features(signals, setting).items())


def features(signals: Signals, setting: Setting) -> Signals:
    """Each signal has a weight for any claim, and a correction for its setting."""
    own = {"constant": 1.0, **signals}
    corrections = {f"{name}, {setting.kind}": value for name, value in own.items()}
    if setting.kind == "alone":  # A long claim is mostly wrong in a part, and a short one as a whole.
        excess = signals["length"] - _USUAL_LENGTH
        corrections |= {f"{name}, by length": value * excess for name, value in signals.items()}
    return {**own, **corrections, "company": math.log1p(setting.company)}


def logistic(score: float) -> float:
    return 0.5 + math.tanh(score / 2) / 2


@cache
def calibration() -> dict[str, Any]:
    return dict(json.loads(files(__package__).joinpath("calibration.json").read_text(encoding="utf-8")))


@cache
def scale(judge: str) -> Scale:
    return Scale(**calibration()[judge])
