"""The `local` judge: the rules settle the clear cases, and an NLI model reads the rest."""

import threading
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from drift_otel.judges import DEFAULT_STRICTNESS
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
        self._folder = Path(folder).expanduser() if folder else None
        self._models: dict[str, Model] = {}
        self._loading = threading.Lock()
        self._remembered = lru_cache(_REMEMBERED)(self.infer)

    def prepare(self) -> None:
        self._model(nli.ENGLISH)

    def infer(self, model: str, premise: str, hypothesis: str) -> nli.Inference:
        return self._model(model).infer(premise, hypothesis)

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

    def _model(self, name: str) -> "Model":
        with self._loading:
            if name not in self._models:
                from drift_otel.judges.local.nli.model import Model

                self._models[name] = Model(name, self._folder)
            return self._models[name]
