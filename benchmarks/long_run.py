"""A live run of 1,000 steps against one of 100, audits by `rules` included: CPU time and peak allocation."""

import time
import tracemalloc

import drift_otel as drift
from benchmarks import farms


@drift.llm
def ask(prompt: str, number: int) -> str:
    return farms.fact(number)


def look_up(task: str, numbers: range) -> str:
    for number in numbers:
        farms.search(farms.name(number), number)
        said = ask(task, number)
    return said


@drift.agent(gate="block")
def alone(question: str, steps: int) -> str:
    return look_up(question, range(steps // 2))


@drift.agent(gate="block")
def delegating(question: str, steps: int) -> str:
    researcher = drift.agent(look_up)
    return [researcher(farms.question(first + 9), range(first, first + 10)) for first in range(0, steps // 2, 10)][-1]


def measure(agent, steps: int) -> tuple[float, float]:
    question, times = farms.question(steps // 2 - 1), []
    for _ in range(3):
        began = time.process_time()
        agent(question, steps)
        times.append(time.process_time() - began)
    tracemalloc.start()
    agent(question, steps)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(times) * 1000, peak / 1e6


if __name__ == "__main__":
    farms.set_up("rules")
    print(f"{'':26}{'100: ms':>9}{'MB':>6}{'1,000: ms':>11}{'MB':>6}{'time':>8}{'memory':>8}")
    for name, agent in (("one agent", alone), ("a handoff every 20 steps", delegating)):
        (short, small), (long, large) = measure(agent, 100), measure(agent, 1000)
        print(f"{name:26}{short:9.0f}{small:6.1f}{long:11.0f}{large:6.1f}{long / short:7.1f}x{large / small:7.1f}x")
