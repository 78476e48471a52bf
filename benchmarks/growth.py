"""Ten times the answer, and ten times the evidence: python -m benchmarks.growth [JUDGE]

Time is the process's CPU time. Memory is the peak of Python's allocations, measured in a second audit.
"""

import random
import sys
import time
import tracemalloc

import drift_otel as drift
from drift_otel import judges
from drift_otel.engine.audit import audit

PAGE = 50_000
FACTS = [f"The harvest at farm {name} came to {1000 + n} tonnes." for n, name in enumerate(("Arda", "Brin", "Cole"))]


def run(results: list[str], answer: str) -> drift.Run:
    steps = [drift.Step(str(n), "tool", result, f'{{"page": {n}}}', "read_page") for n, result in enumerate(results)]
    return drift.Run(
        "size", (drift.Step("q", "user", "How big was each harvest?"), *steps, drift.Step("a", "answer", answer))
    )


def evidence(size: int) -> drift.Run:
    """Half a megabyte a unit of made-up words, a few common and most rare, as in real text."""
    chance = random.Random(0)
    words = ["harvest", "farm", "tonnes", *("".join(chance.choices("aeioubdgklmnrst", k=7)) for _ in range(50_000))]
    drawn = chance.choices(words, [1 / rank for rank in range(1, len(words) + 1)], k=size * 62_500)
    text = " ".join(f"{' '.join(drawn[i : i + 14]).capitalize()}." for i in range(0, len(drawn), 14))
    pages = [text[start : start + PAGE] for start in range(0, len(text), PAGE)]
    pages[len(pages) // 2] += ". " + " ".join(FACTS)
    return run(pages, " ".join(FACTS).replace("came to", "was"))


def copied_table(size: int) -> drift.Run:
    """Twenty rows a unit, from a result that has 200."""
    chance = random.Random(0)
    rows = [f"| Farm {n} | {chance.randrange(9999)} | {chance.randrange(99)} |" for n in range(200)]
    header = ["| Farm | Tonnes | Boats |", "|---|---|---|"]
    return run(["\n".join([*header, *rows])], "\n".join([*header, *rows[: 20 * size]]))


def unsourced_figures(size: int) -> drift.Run:
    """Twenty sentences a unit, each with three figures that no source gives."""
    draw = random.Random(0).randrange
    said = (
        f"The farm sold {draw(99999)} tonnes to {draw(999)} buyers for {draw(99999)} euros." for _ in range(20 * size)
    )
    return run(FACTS, " ".join(said))


if __name__ == "__main__":
    judge = judges.create(sys.argv[1] if sys.argv[1:] else "local")
    audit(unsourced_figures(1), judge)
    for shape in (evidence, copied_table, unsourced_figures):
        seconds, peaks = [], []
        for sized in (shape(1), shape(10)):
            began = time.process_time()
            audit(sized, judge)
            seconds.append(time.process_time() - began)
            tracemalloc.start()
            audit(sized, judge)
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
        print(f"{shape.__name__}: {seconds[1] / seconds[0]:.1f} times the time ({seconds[1]:.1f} s), ", end="")
        print(f"{peaks[1] / peaks[0]:.1f} times the memory ({peaks[1] / 1e6:.0f} MB)")
