"""Memory over many runs in one process, with the `rules` judge: python -m benchmarks.many_runs [RUNS]"""

import gc
import sys
import time
from collections import Counter

import psutil

import drift_otel as drift
from benchmarks import farms


@drift.agent(gate="block")
def main(question: str, number: int) -> str:
    farms.search(farms.name(number), number)
    return farms.fact(number)


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 100_000
    decisions: Counter[str] = Counter()
    farms.set_up("rules", on_report=lambda report: decisions.update([report.decision]))
    print(f"{'runs':>8}{'resident MB':>13}{'live objects':>14}{'CPU ms a run':>14}")
    for number in range(1, runs + 1):
        main(farms.question(number), number)
        if number % max(1, runs // 10) == 0:
            gc.collect()
            resident, spent = psutil.Process().memory_info().rss / 1e6, time.process_time() / number * 1000
            print(f"{number:8,}{resident:13.1f}{len(gc.get_objects()):14,}{spent:14.2f}", flush=True)
    print(dict(decisions))
