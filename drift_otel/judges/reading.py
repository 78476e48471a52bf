"""What the NLI model adds to a claim's signals, and when it is worth asking."""

import math
from collections.abc import Sequence

from drift_otel.engine.evidence import read
from drift_otel.judges import nli
from drift_otel.judges.scale import Doubt, Signals, calibration
from drift_otel.judges.signals import Comparison
from drift_otel.text.words import is_english

GRADES = ("conflicting", "missing", "weak")

_WITHIN_REACH = 0.7
"""How far under the line, in log odds, a sentence of a long answer may be for the model to get a say."""
_CLEAR_ABROAD = 2.0
"""Beyond this the rules settle a lone claim that is not in English, as the multilingual model is the weaker one."""


def needed(comparison: Comparison, by_rules: Doubt) -> bool:
    signals, setting = comparison.signals, comparison.setting
    copied = signals["in_best"] == signals["pairs_in_context"] == 1 and not signals["negation_differs"]
    if copied or not comparison.cover:
        return False
    if setting.kind == "alone":
        return is_english(comparison.claim) or abs(by_rules.margin) < _CLEAR_ABROAD
    return setting.decisive or (by_rules.margin > -_WITHIN_REACH and by_rules.risk < 0.9)


def question(comparison: Comparison) -> tuple[str, str, str]:
    """The model to ask, the premise and the hypothesis."""
    premise = read(comparison.context)
    english = is_english(comparison.claim) and is_english(comparison.cover[0].text)
    return nli.ENGLISH if english else nli.MULTILINGUAL, premise, comparison.claim


def signals(comparison: Comparison, model: str, inference: nli.Inference) -> Signals:
    """The claim's signals with the model's. The two models are trusted differently, so each has names of its own."""
    entailment, _, contradiction = _softmax(inference.logits)
    own = {
        "read": 1.0,
        "entailment_odds": _odds(entailment),
        "contradiction_odds": _odds(contradiction),
        "contradiction_in_context": contradiction * comparison.signals["in_context"],
    }
    own = own if model == nli.ENGLISH else {f"multilingual_{name}": value for name, value in own.items()}
    return comparison.signals | own | {"entailment": entailment, "contradiction": contradiction}


def contradicts(found: Signals) -> bool:
    """The model also calls it a contradiction when a passage is merely about something else, so the words must match."""
    same_record = found["from_record"] and found["names_in_context"] == found["figures_in_context"] == 1
    return found.get("contradiction", 0.0) > 0.6 and (found["in_context"] >= 0.6 or bool(same_record))


def refutes(found: Signals) -> bool:
    """Whether the model is so sure of a contradiction that it can block a short answer by itself."""
    return contradicts(found) and found["contradiction"] > 0.95


def chances(found: Signals, state: Sequence[float]) -> list[float]:
    """For a doubted claim that stands by itself, how likely each of `GRADES` is, by a small head on the model."""
    heads = (calibration()["grades"][grade] for grade in GRADES)
    return _softmax(
        [
            head["constant"]
            + sum(head["signals"].get(name, 0.0) * value for name, value in found.items())
            + sum(weight * value for weight, value in zip(head["state"], state, strict=True))
            for head in heads
        ]
    )


def _softmax(scores: Sequence[float]) -> list[float]:
    powers = [math.exp(score - max(scores)) for score in scores]
    return [power / sum(powers) for power in powers]


def _odds(chance: float) -> float:
    return math.log((chance + 1e-6) / (1 - chance + 1e-6)) / 4
