"""What a process still holds once its audits are over."""

import gc
import tracemalloc

import drift_otel as drift


def calculated(number):
    printed = f"total = {number}\n" + f"row {number} was read and added to the running total\n" * 400
    steps = (
        drift.Step("1", "user", f"What is the total of table {number}? " + "Be careful. " * 800),
        drift.Step("2", "tool", printed, '{"code": "add(rows)"}', "run_python"),
        drift.Step("3", "answer", f"The total is {number}."),
    )
    return drift.Run(str(number), steps)


def test_no_text_outlives_its_run():
    drift.audit(calculated(1000), judge="rules")
    tracemalloc.start()
    try:
        for number in range(1001, 1009):
            drift.audit(calculated(number), judge="rules")
        gc.collect()
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < 100_000  # The texts come to 230,000 bytes, and the interpreter has small caches of its own.
