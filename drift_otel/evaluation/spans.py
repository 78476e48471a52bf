"""Scores error spans as TELBench does, and writes its predictions."""

from collections.abc import Callable, Sequence
from statistics import mean
from typing import Any

from drift_otel.evaluation.labelled import LabelledSpans
from drift_otel.evaluation.score import Measure, Mistake, Score, f1, rate, spread
from drift_otel.model.report import Report, Span

_BASELINES: dict[str, Callable[[list[str]], list[str]]] = {"last span": lambda ids: ids[-1:], "all spans": list}

_Judged = Sequence[tuple[LabelledSpans, Report]]


def score(judged: _Judged, seconds: Sequence[float]) -> list[Score]:
    """All records, then those of each difficulty."""
    scores = [_score("all", judged, seconds)]
    scores[0].mistakes = [
        Mistake(id=r.id, place=e.place, expected=_listed(e.gold), got=_listed(r.error_span_ids), reason=r.reason)
        for e, r in judged
        if e.gold != list(r.error_span_ids)
    ]
    for level in sorted({example.difficulty for example, _ in judged} - {""}):
        chosen = [index for index, (example, _) in enumerate(judged) if example.difficulty == level]
        scores.append(_score(level, [judged[i] for i in chosen], [seconds[i] for i in chosen]))
    return scores


def prediction(report: Report) -> dict[str, Any]:
    harmful = [span for span in report.spans if span.id in report.error_span_ids]
    return {
        "traj_id": report.id,
        "error_span_ids": list(report.error_span_ids),
        "earliest_harmful_span_id": report.first_error_span_id,
        "reasons": [{"span_id": span.id, "reason": _reason(span, report)} for span in harmful],
    }


def metrics(pairs: Sequence[tuple[Sequence[str], Sequence[str]]]) -> dict[str, float]:
    """From pairs of gold and predicted ids."""
    counts = [(len(set(gold) & set(said)), len(set(said)), len(set(gold))) for gold, said in pairs]
    each = [_shares(*count) for count in counts]
    pooled = _shares(*(sum(column) for column in zip(*counts, strict=True)))
    return {
        **{f"macro_{name}": mean(case[name] for case in each) for name in pooled},
        **{f"micro_{name}": value for name, value in pooled.items()},
        "first_error": mean(list(gold[:1]) == list(said[:1]) for gold, said in pairs),
    }


def _shares(hits: int, predicted: int, true: int) -> dict[str, float]:
    """Two empty sets score 1, and one scores 0."""
    agreed = float(predicted == true == 0)
    return {
        "precision": hits / predicted if predicted else agreed,
        "recall": hits / true if true else agreed,
        "f1": f1(hits, predicted, true),
    }


def _score(subset: str, judged: _Judged, seconds: Sequence[float]) -> Score:
    everything = [(e.gold, list(dict.fromkeys(step.span for step in e.run.steps))) for e, _ in judged]
    trivial = {name: metrics([(gold, pick(ids)) for gold, ids in everything]) for name, pick in _BASELINES.items()}
    measures = {
        name: Measure(value=value, baselines={method: found[name] for method, found in trivial.items()})
        for name, value in metrics([(e.gold, r.error_span_ids) for e, r in judged]).items()
    }
    firsts = (e.gold[:1] == list(r.error_span_ids[:1]) for e, r in judged)
    for name, measure in (
        ("first_error", rate(firsts, measures["first_error"].baselines)),
        ("unchecked", rate(r.decision == "unchecked" for _, r in judged)),
    ):
        if measure:
            measures[name] = measure
    tokens = spread(report.tokens for _, report in judged)
    return Score(
        kind="telbench", subset=subset, count=len(judged), measures=measures, seconds=spread(seconds), tokens=tokens
    )


def _reason(span: Span, report: Report) -> str:
    """A prediction is read without its report, so it spells out the claim."""
    claim = next((c for c in report.findings if span.id in (c.consequential_at, *c.used_by)), None)
    return f'{span.reason} Claim {claim.id} is "{claim.text}" {claim.reason}' if claim else span.reason


def _listed(ids: Sequence[str]) -> str:
    return " ".join(ids) or "no error"
