"""One run with 1 MB of evidence against one with 10 MB: python -m benchmarks.evidence_size [JUDGE]"""

import random
import resource
import sys
import time

import drift_otel as drift
from drift_otel import judges
from drift_otel.engine.audit import audit

PAGE = 50_000
FACTS = [f"The harvest at farm {name} came to {1000 + n} tonnes." for n, name in enumerate(("Arda", "Brin", "Cole"))]


def run(megabytes: int) -> drift.Run:
    """Pages of made-up words, a few common and most rare, as in real text."""
    chance = random.Random(0)
    words = ["harvest", "farm", "tonnes", *("".join(chance.choices("aeioubdgklmnrst", k=7)) for _ in range(50_000))]
    drawn = chance.choices(words, [1 / rank for rank in range(1, len(words) + 1)], k=megabytes * 125_000)
    text = " ".join(f"{' '.join(drawn[i : i + 14]).capitalize()}." for i in range(0, len(drawn), 14))
    pages = [text[start : start + PAGE] for start in range(0, len(text), PAGE)]
    pages[len(pages) // 2] += ". " + " ".join(FACTS)
    results = [drift.Step(str(n), "tool", page, f'{{"page": {n}}}', "read_page") for n, page in enumerate(pages)]
    answer = drift.Step("answer", "answer", " ".join(FACTS).replace("came to", "was"))
    return drift.Run("size", (drift.Step("question", "user", "How big was each harvest?"), *results, answer))


if __name__ == "__main__":
    name = sys.argv[1] if sys.argv[1:] else "local"
    drift.grade("The dam is old.", "The dam was built long ago.", judge=(judge := judges.create(name)))
    seconds = []
    for megabytes in (1, 10):
        sized, began = run(megabytes), time.perf_counter()
        report = audit(sized, judge)
        seconds.append(time.perf_counter() - began)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
        print(f"{megabytes:3} MB: {report.decision} in {seconds[-1]:.1f} s, peak memory {peak:.0f} MB")
    print(f"ratio {seconds[1] / seconds[0]:.1f}")
