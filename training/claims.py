"""Trains the head that tells a claim from a heading, a greeting, a question, an offer or advice."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from drift_otel.judges.local.checker import pooled
from training import prepare
from training.examples import Row

_HIDDEN = 96
_EPOCHS = 12
_MISSED_CLAIM = 1.5
"""How much worse it is to pass over a claim than to grade a sentence that makes none."""


def labelled(rows: Sequence[Row]) -> list[Row]:
    """Only written sentences say which they are."""
    return [row for row in rows if row["kind"] == "written" and row["role"] == "statement"]


def vectors(work: Path, rows: Sequence[Row]) -> torch.Tensor:
    found = [
        pooled(prepare.states(work, row["model"], row["alone"][0]).astype(np.float32), row["alone"][1]) for row in rows
    ]
    return torch.tensor(np.stack(found))


def train(work: Path, rows: Sequence[Row]) -> dict[str, np.ndarray]:
    """The head's weights, as `drift_otel.judges.local.checker` reads them."""
    found, is_claim = vectors(work, rows), torch.tensor([float("none" not in row["grades"]) for row in rows])
    mean, spread = found.mean(0), found.std(0) + 0.05
    hidden, out = nn.Linear(found.shape[1], _HIDDEN), nn.Linear(_HIDDEN, 1)
    head = nn.Sequential(nn.Dropout(0.3), hidden, nn.ReLU(), nn.Dropout(0.3), out)
    optimiser = torch.optim.AdamW(head.parameters(), 4e-4, weight_decay=0.3)
    weight = _MISSED_CLAIM * (1 - is_claim.mean()) / is_claim.mean()
    for epoch in range(_EPOCHS):
        optimiser.param_groups[0]["lr"] = 4e-4 * (1 - epoch / _EPOCHS)
        for batch in torch.randperm(len(rows)).split(64):
            logits = head((found[batch] - mean) / spread)[:, 0]
            functional.binary_cross_entropy_with_logits(logits, is_claim[batch], pos_weight=weight).backward()
            optimiser.step()
            optimiser.zero_grad()
    matrix = hidden.weight / spread
    weights = {
        "claim_hidden": matrix,
        "claim_hidden_bias": hidden.bias - matrix @ mean,
        "claim": out.weight[0],
        "claim_bias": out.bias,
    }
    return {name: value.detach().numpy() for name, value in weights.items()}
