"""A DeBERTa-v3 NLI model on ONNX Runtime, built from the published weights without torch."""

from dataclasses import dataclass

ENGLISH = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
MULTILINGUAL = "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli"


@dataclass(frozen=True, slots=True)
class Inference:
    logits: tuple[float, float, float]
    """Entailment, neutral, contradiction."""
    state: tuple[float, ...]
    """How the model sees the hypothesis beside the premise: the mean state of its words, three layers from the top."""
