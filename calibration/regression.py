"""Logistic regression over named features, with scores that never saw their own group."""

import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from calibration.examples import Example
from drift_otel.judges.scale import Setting, Signals, features

FOLDS = 5
Array = NDArray[np.float64]


@dataclass(frozen=True, slots=True)
class Fit:
    weights: dict[str, float]
    """Fitted on all examples."""
    scores: Array
    """Each example's, from a fit without its fold."""
    scores_alone: Array
    """The same, had the claim stood by itself."""


def folds(examples: Sequence[Example]) -> NDArray[np.int64]:
    return np.array([zlib.crc32(example.group.encode()) % FOLDS for example in examples])


def balance(examples: Sequence[Example]) -> Array:
    """Claim files count alike, and as half direct and half not, as in balanced accuracy. Runs keep their true odds."""
    alone = [e.comparison.setting.kind == "alone" for e in examples]
    counts = Counter((e.file, e.label == "direct") for e, counted in zip(examples, alone, strict=True) if counted)
    share = counts.total() / len(counts)
    return np.where(alone, [share / counts.get((e.file, e.label == "direct"), 1) for e in examples], 1.0)


def fit(examples: Sequence[Example], signals: Sequence[Signals], weight: Array) -> Fit:
    rows = [features(found, example.comparison.setting) for example, found in zip(examples, signals, strict=True)]
    names = sorted({name for row in rows for name, value in row.items() if value})
    x, alone = (
        np.array([[row.get(name, 0.0) for name in names] for row in table])
        for table in (rows, [features(found, Setting()) for found in signals])
    )
    y = np.array([example.label != "direct" for example in examples])

    def weights(chosen: NDArray[np.bool_]) -> Array:
        model = LogisticRegression(C=0.3, fit_intercept=False, solver="newton-cholesky")
        return np.asarray(model.fit(x[chosen], y[chosen], sample_weight=weight[chosen]).coef_[0])

    fold = folds(examples)
    unseen = np.array([weights(fold != held) for held in range(FOLDS)])[fold]
    final = dict(zip(names, weights(fold >= 0).round(3).tolist(), strict=True))
    return Fit(final, (x * unseen).sum(1), (alone * unseen).sum(1))
