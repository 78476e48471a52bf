"""Trains the adapters on prepared examples."""

import random
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from drift_otel.judges.local.inputs import GRADES
from training import prepare
from training.examples import GOOD, Row
from training.network import Network

_BATCH = 4
_BATCHES_A_STEP = 4
_STEPS_A_CHECKPOINT = 25


def network(model: str, weights: Path | None = None) -> Network:
    encoder = prepare.encoder(model)
    built = Network(encoder.weight, encoder.config)
    if weights:
        built.load_state_dict(torch.load(weights)["network"])
    return built


def train(work: Path, built: Network, rows: Sequence[Row], out: Path, *, rate: float = 5e-4, seed: int) -> None:
    """One pass over the rows. If it is stopped, it goes on from the last checkpoint in `out`."""
    batches = list(_batches(rows, random.Random(seed)))
    steps = len(batches) // _BATCHES_A_STEP
    optimiser = torch.optim.AdamW(built.parameters(), rate, (0.9, 0.98), weight_decay=0.01, fused=True)
    done, losses, began = 0, [], time.monotonic()
    if out.exists():
        saved = torch.load(out)
        built.load_state_dict(saved["network"])
        optimiser.load_state_dict(saved["optimiser"])
        done = saved["step"]
    for step in range(done, steps):
        optimiser.param_groups[0]["lr"] = rate * min((step + 1) / 20, 1, 0.05 + 1.5 * (1 - step / steps))
        for batch in batches[step * _BATCHES_A_STEP :][:_BATCHES_A_STEP]:
            of_grades, of_words = _losses(batch, *logits(work, built, batch))
            ((of_grades + of_words) / _BATCHES_A_STEP).backward()
            losses.append((of_grades.item(), of_words.item()))
        torch.nn.utils.clip_grad_norm_(built.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        if (step + 1) % _STEPS_A_CHECKPOINT == 0 or step + 1 == steps:
            draft = out.with_suffix(".draft")
            torch.save({"network": built.state_dict(), "optimiser": optimiser.state_dict(), "step": step + 1}, draft)
            draft.replace(out)
            print(
                f"{out.stem} {step + 1}/{steps} loss {np.mean(losses, 0).round(3)} {time.monotonic() - began:.0f} s",
                flush=True,
            )
            losses = []


def logits(work: Path, built: Network, batch: Sequence[Row]) -> tuple[Tensor, list[Tensor]]:
    """For each row, of its grades and of each of its claim's tokens being at fault."""
    longest = -(-max(len(row["ids"]) for row in batch) // 8) * 8  # Few shapes, so that kernels are reused.
    lower = torch.zeros(len(batch), longest, built.config["hidden_size"])
    matches, segments = (torch.zeros(len(batch), longest, dtype=torch.long) for _ in range(2))
    mask = torch.full((len(batch), 1, longest), -1e4, dtype=torch.bfloat16)
    kept = [index * longest for index in range(len(batch))]
    for index, row in enumerate(batch):
        length = len(row["ids"])
        lower[index, :length] = torch.from_numpy(prepare.states(work, row["model"], row["ids"]))
        matches[index, :length], segments[index, :length] = torch.tensor(row["matches"]), torch.tensor(row["segments"])
        mask[index, :, :length] = 0
        kept += [index * longest + token for token in range(*row["claim"])]
    last = built(lower, matches, segments, mask, torch.tensor(kept))
    words = built.word_logits(last[len(batch) :]).split([row["claim"][1] - row["claim"][0] for row in batch])
    return built.grade_logits(last[: len(batch)]), list(words)


def _losses(batch: Sequence[Row], grades: Tensor, words: list[Tensor]) -> tuple[Tensor, Tensor]:
    """A label may allow several grades. A sentence that claims nothing must only not be called a fault."""
    allowed = torch.tensor(
        [[g in (GOOD if "none" in row["grades"] else row["grades"]) for g in GRADES] for row in batch]
    )
    chances = grades.log_softmax(-1)
    of_grades = -0.97 * chances.masked_fill(~allowed, -1e4).logsumexp(-1).mean() - 0.03 * chances.mean()
    of_words = torch.zeros(())
    for row, own in zip(batch, words, strict=True):
        if row["at_fault"] is not None:
            target = torch.tensor(row["at_fault"], dtype=torch.float)
            each = functional.binary_cross_entropy_with_logits(own, target, reduction="none")
            of_words = of_words + 0.4 * (each * target).sum() / target.sum().clamp(min=1)
            of_words = of_words + (each * (1 - target)).sum() / (1 - target).sum().clamp(min=1)
    return of_grades, of_words / len(batch)


def _batches(rows: Sequence[Row], chance: random.Random) -> Iterator[list[Row]]:
    """In random order, with rows of about one length together."""
    shuffled = chance.sample(list(rows), len(rows))
    for start in range(0, len(shuffled), 256):
        pool = sorted(shuffled[start : start + 256], key=lambda row: len(row["ids"]))
        batches = [pool[first : first + _BATCH] for first in range(0, len(pool), _BATCH)]
        yield from chance.sample(batches, len(batches))
