"""Warm audits by this checkout and by another, run for run: python -m benchmarks.audit_time OTHER RUNS... [--every N]

OTHER is the folder of another release, whose dependencies are installed here too. Each has a process of its own, and
they take turns, so both meet the same machine.
"""

import argparse
import statistics
import subprocess
import sys
from pathlib import Path

WORKER = """
import resource, sys, time
import drift_otel as drift
runs = list(drift.load(*sys.argv[2:]))[:: int(sys.argv[1])]
drift.grade("The dam is old.", "The dam was built long ago.")
print(len(runs), flush=True)
for run in runs:
    input()
    began = time.perf_counter()
    drift.audit(run)
    print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000, flush=True)
"""

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("other", type=Path)
    parser.add_argument("runs", type=lambda path: Path(path).resolve(), nargs="+")
    parser.add_argument("--every", default="1")
    given = parser.parse_args()
    command = [sys.executable, "-c", WORKER, given.every, *given.runs]
    workers = {
        name: subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        for name, folder in (("this", Path(__file__).parent.parent), ("other", given.other))
    }
    count = min(int(worker.stdout.readline()) for worker in workers.values())
    measured = {name: [] for name in workers}
    for _ in range(count):
        for name, worker in workers.items():
            print(file=worker.stdin, flush=True)
            measured[name].append([float(figure) for figure in worker.stdout.readline().split()])
    times = {}
    for name, rows in measured.items():
        seconds = [row[0] for row in rows]
        times[name] = statistics.median(seconds), statistics.quantiles(seconds, n=20, method="inclusive")[-1]
        print(f"{name}: median {times[name][0]:.2f} s, p95 {times[name][1]:.2f} s, peak {rows[-1][1]:.0f} MB")
    print("ratios: median {:.1f}, p95 {:.1f}".format(*(a / b for a, b in zip(*times.values(), strict=True))))
