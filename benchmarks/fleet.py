"""Interleaved traces through the real Collector to one and two auditors. Run it with `make bench-fleet`.

A rate covers the time from the first span sent to the last decision received. Memory is one auditor's resident
memory, its worker included, sampled ten times a second. Exits with 1 if a trace got no decision or a wrong one.
"""

import random
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import zip_longest
from pathlib import Path

import click
import psutil
from opentelemetry.proto.trace.v1.trace_pb2 import Span
from rich.console import Console
from rich.table import Table

from e2e.backend import Backend
from e2e.programs import Auditor, Collector, Jaeger, eventually, http
from e2e.traces import PAGE, RIGHT, as_json, as_protobuf, attributes_of, research

_SPANS_A_REQUEST = 256
_PLACES = ["Norway", "Chile", "Korea", "Maine", "Brittany", "Tasmania", "Hokkaido", "Namibia"]
_FILLER = [
    "Growers in {place} landed {number} tonnes of sugar kelp in {year}.",
    "A survey of {place} counted {number} licensed seaweed plots.",
    "Drying costs in {place} have fallen every season since {year}.",
    "The hatchery in {place} supplies seed lines to {number} small farms.",
]

Workload = list[tuple[list[Span], str]]


def workload(count: int) -> Workload:
    """Runs of 12 spans with five pages of 25 sentences, and the decision that each is due. One in four is wrong."""
    chance = random.Random(0)

    def page() -> str:
        return " ".join(
            form.format(place=chance.choice(_PLACES), number=chance.randint(20, 900), year=chance.randint(1990, 2020))
            for form in chance.choices(_FILLER, k=25)
        )

    wrong = PAGE.replace("4.1", "9.7")  # A copy, so that no chance sum of the other figures can excuse it.
    cases = [(wrong, "block") if number % 4 == 0 else (RIGHT, "pass") for number in range(count)]
    return [(research(answer, [page(), page(), f"{PAGE} {page()}", page(), page()]), due) for answer, due in cases]


def interleaved(runs: Workload) -> list[list[Span]]:
    """The spans by request, with a tenth of the runs under way at a time."""
    at_once = max(1, len(runs) // 10)
    spans = [
        span
        for start in range(0, len(runs), at_once)
        for turn in zip_longest(*(run for run, _ in runs[start : start + at_once]))
        for span in filter(None, turn)
    ]
    return [spans[start : start + _SPANS_A_REQUEST] for start in range(0, len(spans), _SPANS_A_REQUEST)]


def send(url: str, bodies: Sequence[bytes], content_type: str = "application/x-protobuf") -> None:
    for body in bodies:
        eventually(lambda body=body: http(f"{url}/v1/traces", body, {"Content-Type": content_type}).status == 200)


@contextmanager
def peak_memory(auditors: Sequence[Auditor]) -> Iterator[list[int]]:
    """Yields a list whose one item is the most that any of the auditors has held so far."""
    peak, done = [0], threading.Event()

    def sample() -> None:
        while not done.wait(0.1):
            for auditor in auditors:
                with suppress(psutil.NoSuchProcess):
                    server = psutil.Process(auditor.process.pid)
                    peak[0] = max(peak[0], sum(p.memory_info().rss for p in [server, *server.children()]))

    threading.Thread(target=sample, daemon=True).start()
    try:
        yield peak
    finally:
        done.set()


def fleet(runs: Workload, count: int, judge: str = "rules", kill: bool = False) -> tuple[list[str], bool]:
    """A row of the table, and whether every trace got its due decision."""
    bodies = [as_protobuf(spans) for spans in interleaved(runs)]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        backend, jaeger = stack.enter_context(Backend()), stack.enter_context(Jaeger(folder))
        options = ["--judge", judge, "--quiet-period", "1"]
        auditors = [stack.enter_context(Auditor(folder, backend.url, *options)) for _ in range(count)]
        collector = stack.enter_context(Collector(folder, jaeger, auditors))
        peak = stack.enter_context(peak_memory(auditors))

        midway = len(bodies) * 55 // 100  # Inside a wave of runs, so that the kill finds some unfinished.
        began = time.monotonic()
        send(collector.url, bodies[:midway])
        if kill:
            eventually(lambda: len(backend.decisions) >= len(runs) // 8)
            auditors[0].kill()
        send(collector.url, bodies[midway:])
        if kill:
            auditors[0].start()
        with suppress(TimeoutError):
            while (so_far := len(backend.decisions)) < len(runs):
                eventually(lambda: len(backend.decisions) > so_far)
        seconds = time.monotonic() - began
        for auditor in auditors:
            auditor.drain()

    got = [backend.decisions.get(spans[0].trace_id, []) for spans, _ in runs]
    wrong = [spans for decisions, (spans, due) in zip(got, runs, strict=True) if set(decisions) != {due}]
    for spans in wrong[:3]:
        verdict = [attributes_of(span) for span in backend.spans[spans[0].trace_id]]
        print("Not as due:", [(a["drift.decision"], a["drift.reason"]) for a in verdict if "drift.decision" in a])
    # A verdict that is sent again has the same span ids; a second audit makes new ones.
    repeats = [backend.spans[trace] for trace, decisions in backend.decisions.items() if len(decisions) > 1]
    resent = sum(len({span.span_id for span in spans}) < len(spans) for spans in repeats)
    counts = [len(runs), sum(map(bool, got)), len(runs) - len(wrong), len(repeats) - resent, resent]
    name = f"{count} x {judge}" + (", one killed" if kill else "")
    return [name, *map(str, counts), f"{len(runs) / seconds:.1f}", f"{peak[0] / 1e6:.0f}"], not wrong


def intake(runs: Workload, encoding: str) -> str:
    """One sender straight to one auditor, which audits all the while."""
    encode = as_json if encoding == "json" else as_protobuf
    bodies = [encode(spans) for spans in interleaved(runs)]
    with ExitStack() as stack:
        folder, backend = Path(stack.enter_context(tempfile.TemporaryDirectory())), stack.enter_context(Backend())
        auditor = stack.enter_context(Auditor(folder, backend.url, "--quiet-period", "0"))
        peak = stack.enter_context(peak_memory([auditor]))
        server = psutil.Process(auditor.process.pid)
        began, cpu = time.monotonic(), sum(server.cpu_times()[:2])
        send(auditor.url, bodies, f"application/{encoding}")
        seconds, cpu = time.monotonic() - began, sum(server.cpu_times()[:2]) - cpu
        spans = auditor.health()["spans"]["accepted"]
    rates = f"{spans / seconds:,.0f} spans a second ({spans / cpu:,.0f} a second of the server's CPU time)"
    return f"Intake of {encoding} while auditing: {rates}, {peak[0] / 1e6:.0f} MB"


@click.command()
@click.option("--traces", default=2000, show_default=True, help="Traces for the rules judge.")
@click.option("--local-traces", default=20, show_default=True, help="Traces for the local judge; 0 leaves it out.")
def main(traces: int, local_traces: int) -> None:
    runs = workload(traces)
    results = [fleet(runs, 1), fleet(runs, 2), fleet(runs, 2, kill=True)]
    if local_traces:
        results.append(fleet(workload(local_traces), 1, "local"))
    heads = ["Auditors", "Traces", "Decided", "As due", "Audited twice", "Sent twice", "Traces/s", "Peak MB"]
    table = Table(*heads, box=None)
    for row, _ in results:
        table.add_row(*row)
    Console(width=120).print(table, intake(runs, "x-protobuf"), intake(runs, "json"), sep="\n")
    sys.exit(0 if all(whole for _, whole in results) else 1)


if __name__ == "__main__":
    main()
