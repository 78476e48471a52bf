"""What the NLI model adds to a claim's signals, and when it is worth asking."""

import math
from collections.abc import Sequence

from drift_otel.engine.evidence.index import read
from drift_otel.judges import premise
from drift_otel.judges.local import nli
from drift_otel.judges.scale import Doubt, Signals, calibration
from drift_otel.judges.signals import MOST_IN_BRIEF, Comparison
from drift_otel.text.lexicon import pattern
from drift_otel.text.words import content_terms, is_english, terms

Question = tuple[str, str, str]
"""The model to ask, the premise and the hypothesis."""

GRADES = ("conflicting", "missing", "weak")

_WITHIN_REACH = 0.7
"""How far under the line, in log odds, a sentence of a long answer may be for the model to get a say."""
_CLEAR_ABROAD = 2.0
"""Beyond this the rules settle a lone claim that is not in English, as the multilingual model is the weaker one."""


def needed(comparison: Comparison, by_rules: Doubt) -> bool:
    signals, setting = comparison.signals, comparison.setting
    copied = signals["in_best"] == signals["pairs_in_context"] == 1 and not signals["negation_differs"]
    if not comparison.cover:
        return False
    # The words around a copy may only report or deny it, which matters when the answer turns on it.
    if copied and not (setting.decisive and set(comparison.cover[0].terms) - set(terms(comparison.claim))):
        return False
    if setting.kind == "alone":
        return is_english(comparison.claim) or abs(by_rules.margin) < _CLEAR_ABROAD
    return setting.decisive or comparison.translated or (by_rules.margin > -_WITHIN_REACH and by_rules.risk < 0.9)


def question(comparison: Comparison) -> Question:
    english = is_english(comparison.claim) and is_english(comparison.cover[0].text)
    return nli.ENGLISH if english else nli.MULTILINGUAL, read(comparison.context), comparison.claim


def second_look(comparison: Comparison, by_rules: Doubt) -> list[Question]:
    """What to ask before a claim in an answer is blocked on its score. The model cannot vouch for a figure."""
    if comparison.setting.kind == "alone" or comparison.signals["figure"] or not needed(comparison, by_rules):
        return []
    model, _, claim = first = question(comparison)
    stretches = premise.stretches(content_terms(claim), comparison.evidence)
    return [first, *((model, read(stretch), claim) for stretch in stretches)]


def entails(inference: nli.Inference) -> bool:
    return _softmax(inference.logits)[0] > 0.5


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
    """The model also calls it a contradiction when the passages are about other things, so one of them must match."""
    same_record = found["from_record"] and found["names_in_context"] == found["figures_in_context"] == 1
    same_matter = found["in_two"] >= 0.6 and found["names_in_context"] >= 0.5
    return found.get("contradiction", 0.0) > 0.6 and (same_matter or bool(same_record))


def refutes(comparison: Comparison, found: Signals) -> bool:
    """Whether a contradiction can block by itself. The model loses its way in long claims, denials and rankings."""
    plain = _is_brief(comparison) and not found["negated"] and not pattern("ranking").search(comparison.claim)
    return plain and contradicts(found) and found["contradiction"] > 0.95


def unproven(comparison: Comparison, found: Signals) -> bool:
    """Whether a claim that carries the answer is not entailed, though its words may all be there."""
    needs = 0.85 if comparison.unsourced else 0.5
    return (bool(comparison.value) or _is_brief(comparison)) and found.get("entailment", 1.0) < needs


def _is_brief(comparison: Comparison) -> bool:
    return comparison.setting.decisive and comparison.signals["length"] <= math.log1p(MOST_IN_BRIEF)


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
