"""The head that tells `conflicting`, `missing` and `weak` apart, for a doubted claim that stands by itself."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from calibration.examples import Example
from calibration.regression import FOLDS, Array, folds
from drift_otel.judges.local.reading import GRADES
from drift_otel.judges.scale import Signals

_STATE_SCALE = 0.035
"""Shrinks the state's 768 numbers, so that together they weigh about as much as one signal."""
_TILT = np.log([4, 1, 4])
"""Towards the two rarer grades, which would otherwise hardly ever be given."""


def fit(examples: Sequence[Example], signals: Sequence[Signals], states: Array) -> tuple[dict[str, Any], list[str]]:
    """The head, and each example's grade from a fit without its fold."""
    names = sorted({name for found in signals for name, value in found.items() if value})
    centre, spread = states.mean(0), states.std(0) / _STATE_SCALE
    x = np.c_[[[found.get(name, 0.0) for name in names] for found in signals], (states - centre) / spread]
    labels, fold = np.array([example.label for example in examples]), folds(examples)

    def trained(chosen: NDArray[np.bool_]) -> LogisticRegression:
        chosen = chosen & np.isin(labels, GRADES)
        return LogisticRegression(C=0.5, max_iter=1000).fit(x[chosen], labels[chosen])

    scores = np.zeros((len(x), len(GRADES)))
    for held in range(FOLDS):
        scores[fold == held] = trained(fold != held).decision_function(x[fold == held]) + _TILT
    final = trained(fold >= 0)
    head = {}
    for grade, weights, constant in zip(final.classes_, final.coef_, final.intercept_ + _TILT, strict=True):
        on_state = (weights[len(names) :] / spread).round(4)
        head[str(grade)] = {
            "constant": round(float(constant - on_state @ centre), 3),
            "signals": dict(zip(names, weights[: len(names)].round(3).tolist(), strict=True)),
            "state": on_state.tolist(),
        }
    return head, [GRADES[index] for index in scores.argmax(1)]
