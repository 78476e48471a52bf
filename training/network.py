"""The layers that learn: DeBERTa-v3's upper half in bfloat16, with low-rank adapters and the checker's heads."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from drift_otel.judges.local import graph, inputs

RANK = 24
Weight = Callable[[str], np.ndarray]
_MARK_SCALE = 4.0
"""The marks' embeddings start at zero and have far to go, so they move faster than the adapters."""


class Adapted(nn.Module):
    def __init__(self, weight: Weight, name: str) -> None:
        super().__init__()
        self.name = name
        self.base, self.bias = (torch.tensor(weight(f"{name}.{part}")).bfloat16() for part in ("weight", "bias"))
        self.down = nn.Parameter(torch.randn(RANK, self.base.shape[1]) / math.sqrt(self.base.shape[1]))
        self.up = nn.Parameter(torch.zeros(self.base.shape[0], RANK))

    def forward(self, state: Tensor) -> Tensor:
        frozen = functional.linear(state, self.base, self.bias)
        return torch.addmm(frozen, functional.linear(state, self.down.bfloat16()), self.up.bfloat16().T)


class Layer(nn.Module):
    """The relative positions' projections stay as published."""

    def __init__(self, weight: Weight, config: Mapping[str, Any], number: int) -> None:
        super().__init__()
        name = f"deberta.encoder.layer.{number}"
        self.heads, self.epsilon = config["num_attention_heads"], config["layer_norm_eps"]
        self.query, self.key, self.value = (
            Adapted(weight, f"{name}.attention.self.{part}_proj") for part in ("query", "key", "value")
        )
        self.mixed, self.wide, self.narrow = (
            Adapted(weight, f"{name}.{part}.dense") for part in ("attention.output", "intermediate", "output")
        )
        self.norms = [
            [torch.tensor(weight(f"{name}.{norm}.LayerNorm.{part}")).bfloat16() for part in ("weight", "bias")]
            for norm in ("attention.output", "output")
        ]
        tables = (
            graph.position_table(weight, config, f"{name}.attention.self.{part}_proj") for part in ("key", "query")
        )
        self.to_position, self.from_position = (torch.tensor(table).bfloat16() for table in tables)

    def forward(self, state: Tensor, buckets: Tensor, mask: Tensor, kept: Tensor | None = None) -> Tensor:
        """`state` is (batch × tokens) × width. `buckets` has the bucket of each offset from 1 - tokens to tokens."""
        batch, tokens = mask.shape[0], mask.shape[-1]
        query, key, value = (
            part(state).view(batch, tokens, self.heads, -1).permute(2, 0, 1, 3).contiguous()
            for part in (self.query, self.key, self.value)
        )
        scale = 1 / math.sqrt(3 * query.shape[-1])
        query = query * scale
        scores = query @ key.transpose(2, 3) + _by_offset(query, self.to_position[:, :, buckets[0]]) + mask
        scores = scores + _by_offset(key, self.from_position[:, :, buckets[1]] * scale).transpose(2, 3)
        attended = (scores.softmax(-1) @ value).permute(1, 2, 0, 3).reshape(state.shape)
        if kept is not None:
            state, attended = state[kept], attended[kept]
        state = self._normalised(state + self.mixed(attended), 0)
        return self._normalised(state + self.narrow(functional.gelu(self.wide(state))), 1)

    def _normalised(self, state: Tensor, which: int) -> Tensor:
        return functional.layer_norm(state, state.shape[-1:], *self.norms[which], self.epsilon)


class Network(nn.Module):
    def __init__(self, weight: Weight, config: Mapping[str, Any]) -> None:
        super().__init__()
        width, self.config = config["hidden_size"], config
        numbers = range(graph.FROZEN_LAYERS, config["num_hidden_layers"])
        self.layers = nn.ModuleList(Layer(weight, config, number) for number in numbers)
        self.matches = nn.Parameter(torch.zeros(len(inputs.MATCHES), width))
        self.segments = nn.Parameter(torch.zeros(len(inputs.SEGMENTS), width))
        self.pooler = [torch.tensor(weight(f"pooler.dense.{part}")) for part in ("weight", "bias")]
        # The grades start as the published classifier's labels. `weak` starts as a rare kind of entailment.
        order = [config["label2id"][label] for label in ("entailment", "entailment", "neutral", "contradiction")]
        self.grades = nn.Parameter(torch.tensor(weight("classifier.weight")[order]) * 0.6)
        self.grades_bias = nn.Parameter(torch.tensor([0.5, -2.0, -0.5, 0.0]))
        self.words = nn.Parameter(torch.zeros(width))
        self.words_bias = nn.Parameter(torch.tensor(-2.5))

    def forward(self, lower: Tensor, matches: Tensor, segments: Tensor, mask: Tensor, kept: Tensor) -> Tensor:
        """The last states of the tokens in `kept`, which counts through the whole batch."""
        state = (lower + _MARK_SCALE * (self.matches[matches] + self.segments[segments])).bfloat16().flatten(0, 1)
        buckets = offsets(lower.shape[1], self.config)
        for layer in self.layers:
            state = layer(state, buckets, mask, kept if layer is self.layers[-1] else None)
        return state.float()

    def grade_logits(self, first: Tensor) -> Tensor:
        return functional.linear(functional.gelu(functional.linear(first, *self.pooler)), self.grades, self.grades_bias)

    def word_logits(self, states: Tensor) -> Tensor:
        return states @ self.words + self.words_bias

    def shipped(self) -> dict[str, np.ndarray]:
        """As `drift_otel.judges.local.checker` reads them."""
        found = {name: getattr(self, name) for name in ("grades", "grades_bias", "words", "words_bias")}
        found |= {"matches": _MARK_SCALE * self.matches, "segments": _MARK_SCALE * self.segments}
        for part in (module for module in self.modules() if isinstance(module, Adapted)):
            found |= {f"{part.name}.weight.up": part.up, f"{part.name}.weight.down": part.down}
        return {name: np.atleast_1d(value.detach().half().numpy()) for name, value in found.items()}


def offsets(tokens: int, config: Mapping[str, Any]) -> Tensor:
    forward = graph.buckets(np.arange(1 - tokens, tokens + 1), config)
    return torch.tensor(np.stack([graph.buckets(-np.arange(1 - tokens, tokens + 1), config), forward]))


def _by_offset(heads: Tensor, table: Tensor) -> Tensor:
    """Scores each token against each offset, then shifts each row so that column j of row i holds offset j - i."""
    count, batch, tokens, _ = heads.shape
    scores = (heads.flatten(1, 2) @ table).view(count, batch, -1)[:, :, tokens - 1 : -1]
    return scores.unflatten(2, (tokens, 2 * tokens - 1))[..., :tokens]
