"""A warm audit against one fp32 NLI call a sentence: python -m benchmarks.audit_time RUNS.jsonl [EVERY]

The baseline shows the same model each sentence of the answer, with the passages that the judge would pick for it.
EVERY takes every nth run.
"""

import statistics
import sys
import time

from drift_otel.judges.local.nli.model import Model

import drift_otel as drift
from drift_otel import judges
from drift_otel.engine.audit import audit
from drift_otel.engine.case import Case
from drift_otel.engine.evidence.index import read
from drift_otel.judges import premise
from drift_otel.judges.local import nli
from drift_otel.text import sentences
from drift_otel.text.words import content_terms


def each_sentence(run: drift.Run, model: Model) -> None:
    case = Case()
    for step in run.steps:
        case.take(step)
    for sentence in sentences.split(run.answer.output if run.answer else ""):
        _, context = premise.select(set(content_terms(sentence)), case.evidence)
        model.infer(read(context), sentence)


if __name__ == "__main__":
    runs = list(drift.load(sys.argv[1]))[:: int(sys.argv[2]) if sys.argv[2:] else 1]
    judge, model = judges.create("local"), Model(nli.ENGLISH, int8=False)
    ways = {"audit": lambda run: audit(run, judge), "one fp32 call a sentence": lambda run: each_sentence(run, model)}
    seconds: dict[str, list[float]] = {name: [] for name in ways}
    drift.grade("The dam is old.", "The dam was built long ago.", judge=judge)
    model.infer("The dam was built long ago.", "The dam is old.")
    for run in runs:
        for name, way in ways.items():
            began = time.perf_counter()
            way(run)
            seconds[name].append(time.perf_counter() - began)
    print(f"{len(runs)} runs{'total s':>26}{'median s':>10}{'p95 s':>8}")
    for name, taken in seconds.items():
        p95 = statistics.quantiles(taken, n=20, method="inclusive")[-1]
        print(f"{name:26}{sum(taken):8.1f}{statistics.median(taken):10.2f}{p95:8.2f}")
    ours, theirs = map(sum, seconds.values())
    print(f"ratio {ours / theirs:.2f}")
