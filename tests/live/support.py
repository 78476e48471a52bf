"""A tiny world for live runs, and a place where their spans and reports land."""

import threading
from dataclasses import dataclass, field

from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import drift_otel as drift
from drift_otel.judges.keyless import KeylessJudge
from drift_otel.judges.rules import Rules

QUESTION = "How big was the Orrin kelp market in 2025?"
RIGHT = "The Orrin kelp market was worth 48 million dollars in 2025."
WRONG = "The Orrin kelp market was worth 84 million dollars in 2025."
PAGE = f"{RIGHT} Most of the harvest was dried and exported."
PATIENCE = 60


@drift.tool
def search(query):
    return PAGE


def answering(answer, /, **options):
    """An agent that searches once and then says `answer`."""

    def main(question):
        search(question)
        return answer

    return drift.agent(main, **options)


@dataclass
class Seen:
    exporter: InMemorySpanExporter = field(default_factory=InMemorySpanExporter)
    reports: list = field(default_factory=list)
    runs: list = field(default_factory=list)

    def spans(self, role=None) -> list[ReadableSpan]:
        assert drift.flush(PATIENCE)
        return [s for s in self.exporter.get_finished_spans() if role in (None, s.attributes.get("drift.role"))]

    def steps(self, kind):
        return [step for step in self.runs[-1].steps if step.kind == kind]

    @property
    def decision(self):
        assert drift.flush(PATIENCE)
        return self.reports[-1].decision


class RulesJudge(KeylessJudge):
    """The `rules` judge, for tests to subclass."""

    def __init__(self):
        super().__init__("rules", Rules(), 0.5)


class HeldJudge(RulesJudge):
    """Grades nothing until it is let go."""

    def __init__(self):
        super().__init__()
        self.reached, self.go = threading.Event(), threading.Event()

    def grade(self, case, entries):
        self.reached.set()
        assert self.go.wait(PATIENCE)
        return super().grade(case, entries)
