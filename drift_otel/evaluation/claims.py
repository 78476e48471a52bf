"""Scores grades against labelled claims."""

from collections import Counter
from collections.abc import Sequence
from statistics import mean

from drift_otel.evaluation.labelled import LabelledClaim
from drift_otel.evaluation.score import Measure, Mistake, Score, balanced_accuracy, confusion, f1, present, spread
from drift_otel.model.report import Verdict

_GRADES = ("direct", "weak", "missing", "conflicting")


def score(examples: Sequence[LabelledClaim], verdicts: Sequence[Verdict], seconds: Sequence[float]) -> Score:
    pairs: list[tuple[str, str]] = [(e.label, v.support) for e, v in zip(examples, verdicts, strict=True)]
    return Score(
        kind="claims",
        count=len(pairs),
        confusion=confusion(pairs, (*_GRADES, "not_direct"), (*_GRADES, "unchecked")),
        measures=present(
            balanced_accuracy=balanced_accuracy([(label == "direct", said == "direct") for label, said in pairs]),
            macro_f1=_against_commonest(pairs),
        ),
        seconds=spread(seconds),
        mistakes=[
            Mistake(id=e.id or "", place=e.place, expected=e.label, got=v.support, text=e.claim, reason=v.reason)
            for e, v in zip(examples, verdicts, strict=True)
            if v.support not in (_GRADES[1:] if e.label == "not_direct" else (e.label,))
        ],
    )


def _against_commonest(pairs: list[tuple[str, str]]) -> Measure | None:
    labels = Counter(label for label, _ in pairs)
    if "not_direct" in labels:
        return None
    commonest = labels.most_common(1)[0][0]
    baseline = _macro_f1([(label, commonest) for label, _ in pairs])
    return Measure(value=_macro_f1(pairs), baselines={f"always {commonest}": baseline})


def _macro_f1(pairs: list[tuple[str, str]]) -> float:
    """Over the grades that occur as labels."""
    labels, said, both = Counter(p[0] for p in pairs), Counter(p[1] for p in pairs), Counter(pairs)
    return mean(f1(both[grade, grade], said[grade], count) for grade, count in labels.items())
