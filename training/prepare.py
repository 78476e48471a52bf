"""Writes the examples, and the frozen layers' states for each, so that training runs only the layers that learn."""

import hashlib
import json
import random
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from drift_otel.judges.local import inputs
from drift_otel.judges.local.encoder import MODELS, Encoder
from drift_otel.text import dates, markdown
from training import examples, written
from training.examples import Example, Row

WRITTEN = Path(__file__).with_name("data")


@cache
def encoder(model: str) -> Encoder:
    return Encoder(MODELS[model])


def states(work: Path, model: str, ids: Sequence[int]) -> np.ndarray:
    """Computed once for each input."""
    path = work / "states" / f"{model}-{hashlib.sha256(repr(list(ids)).encode()).hexdigest()[:24]}.npy"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{random.SystemRandom().getrandbits(32)}.npy")
        np.save(draft, encoder(model).lower(ids).astype(np.float16))
        draft.replace(path)
    return np.load(path)


def usable(paths: Iterable[Path]) -> Iterator[Row]:
    for path in paths:
        yield from (
            row
            for row in examples.rows(path)
            if row.get("may_train", True) and examples.fold(row) not in examples.SET_ASIDE
        )


def is_trained_on(row: Row) -> bool:
    """Agents' real answers, which have a `group`, are few, so all are kept for the scales. So is half of the rest."""
    return "group" not in row and examples.fold(row) % 2 == 0


def labelled(paths: Sequence[Path], seed: int) -> Iterator[Example]:
    chance, real = random.Random(seed), {}
    for row in usable(paths):
        real[row["id"]] = row
        if is_trained_on(row):
            yield from examples.from_run(row) if "messages" in row else [examples.from_claim(row)]
    for path in sorted(WRITTEN.rglob("*.txt")):
        for run in written.read(path):
            over = dict(run.parts).get("over")
            if over is None or over in real:
                yield from examples.from_written(run, real, chance)


def thinned(rows: Sequence[Row], chance: random.Random) -> list[Row]:
    """Without most of the easy examples that are common."""

    def share(row: Row) -> float:
        is_public = row["kind"] in ("labelled", "claim") and row["grades"] in (["direct", "weak"], ["missing"])
        return 0.3 if "none" in row["grades"] else 0.45 if is_public else 1

    return [row for row in rows if chance.random() < share(row)]


def record(example: Example, model: str) -> Row:
    comparison, own = example.comparison, encoder(model)
    built, entry = inputs.build(comparison, own.tokens, own.start, own.separator), comparison.entry
    wrong = [dates.spelled(markdown.plain(words)).strip(" ,.") for words in example.wrong]
    spans = [(start, start + len(words)) for words in wrong if words and (start := comparison.text.find(words)) >= 0]
    is_known = bool(spans) or set(example.grades) <= {"direct", "weak", "none"}
    at_fault = [int(any(start < last and first < end for start, end in spans)) for first, last in built.offsets]
    return {
        "model": model,
        "ids": built.ids,
        "matches": built.matches,
        "segments": built.segments,
        "claim": [built.claim.start, built.claim.stop],
        "grades": example.grades,
        "at_fault": at_fault if is_known else None,
        "alone": inputs.alone(entry.form, entry.context, entry.text, own.tokens, own.start, own.separator),
        "role": entry.role,
        "kind": example.kind,
        "text": f"{comparison.context} >> {comparison.text}",
        "evidence": inputs.evidence_text(comparison),
    }


def write(work: Path, paths: Sequence[Path], seed: int) -> None:
    """The multilingual model also gets some of the English examples, as there are few in other languages."""
    work.mkdir(parents=True, exist_ok=True)
    chance, seen = random.Random(seed), set()
    with (draft := work / "examples.draft").open("w", encoding="utf-8") as out:
        for example in labelled(paths, seed):
            is_english = inputs.is_in_english(example.comparison)
            is_shared = (
                is_english
                and example.kind not in ("labelled", "claim")
                and chance.random() < (0.5 if "none" in example.grades else 0.1)
            )
            for model in ["english"] * is_english + ["multilingual"] * (is_shared or not is_english):
                row = record(example, model)
                if row["claim"][0] < row["claim"][1] and row["ids"] not in seen:
                    seen.add(row["ids"])
                    out.write(json.dumps(row, ensure_ascii=False) + "\n")
    draft.replace(work / "examples.jsonl")
