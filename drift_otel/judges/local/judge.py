"""The `local` judge: the rules settle the clear cases, and an NLI model reads the rest."""

from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from drift_otel.judges import DEFAULT_STRICTNESS
from drift_otel.judges.lazy import Lazy
from drift_otel.judges.local import nli, reading
from drift_otel.judges.rules import Assessment, RulesJudge
from drift_otel.judges.scale import scale
from drift_otel.judges.signals import Comparison

if TYPE_CHECKING:
    from drift_otel.judges.local.nli.model import Model

_REMEMBERED = 256
"""Pairs. A doubtful claim is graded again at each handoff and at the end, mostly against the same passages."""


class LocalJudge(RulesJudge):
    name = "local"

    def __init__(self, strictness: float = DEFAULT_STRICTNESS, folder: str | None = None) -> None:
        super().__init__(strictness)
        place = Path(folder).expanduser() if folder else None
        self._models = {name: Lazy(partial(_load, name, place)) for name in (nli.ENGLISH, nli.MULTILINGUAL)}
        self._remembered = lru_cache(_REMEMBERED)(self.infer)

    def prepare(self) -> None:
        self._models[nli.ENGLISH]()

    def infer(self, model: str, premise: str, hypothesis: str) -> nli.Inference:
        return self._models[model]().infer(premise, hypothesis)

    def assess(self, comparison: Comparison) -> Assessment:
        setting = comparison.setting
        if not reading.needed(comparison, super().assess(comparison).doubt):
            return Assessment(scale("local").doubt(comparison.signals, setting))
        model, premise, hypothesis = reading.question(comparison)
        inference = self._remembered(model, premise, hypothesis)
        signals = reading.signals(comparison, model, inference)
        doubt = scale("local").doubt(signals, setting)
        if setting.kind == "alone" and model == nli.ENGLISH:
            conflicting, missing, weak = reading.chances(signals, inference.state)
            worst = max(conflicting, missing)
            return Assessment(replace(doubt, risk=worst / (worst + weak)), conflicting > missing)
        if reading.unproven(comparison, signals):
            doubt = replace(doubt, margin=max(doubt.margin, 1.0))
        elif comparison.translated and signals["entailment"] > 0.9:
            doubt = replace(doubt, margin=-1.0)
        return Assessment(doubt, reading.contradicts(signals), reading.refutes(comparison, signals))

    def is_paraphrase(self, comparison: Comparison) -> bool:
        questions = reading.second_look(comparison, super().assess(comparison).doubt)
        return any(reading.entails(self._remembered(*question)) for question in questions)


def _load(name: str, folder: Path | None) -> "Model":
    from drift_otel.judges.local.nli.model import Model

    return Model(name, folder)
