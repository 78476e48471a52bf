"""Runs that drift-otel traced itself, read back from their spans."""

from collections.abc import Iterable, Mapping
from typing import Any

from drift_otel.errors import InputError
from drift_otel.export.steps import ROLE, VERSION, fields_of
from drift_otel.model.run import Run, Step
from drift_otel.readers.traces.spans import RawSpan

_NO_CONTENT = 'the trace was recorded without content; set drift_otel.configure(content="full")'
_LOST = "some of the run's spans are missing from the trace"


def restore(spans: Iterable[RawSpan]) -> list[Run]:
    """The live runs among one trace's spans. What the trace does not hold is stated as a gap."""
    by_id = {span.span_id: span for span in spans}
    members: dict[str, list[RawSpan]] = {}
    for span in sorted(by_id.values(), key=lambda span: (span.start_ns, span.span_id)):
        own = span.attributes
        if "drift.trace.version" in own and own.get(ROLE) == "agent":
            if own["drift.trace.version"] != VERSION:
                version = str(own["drift.trace.version"])[:20]
                raise InputError(f"the trace is in drift-otel's format {version}; upgrade drift-otel to read it")
            members.setdefault(str(own.get("drift.run.id")), []).insert(0, span)
        elif "drift.step.index" in own and (parent := by_id.get(span.parent_id)):
            members.setdefault(str(parent.attributes.get("drift.run.id")), []).append(span)
    return [_run(run_id, found, by_id) for run_id, found in members.items() if "drift.run.id" in found[0].attributes]


def _run(run_id: str, spans: list[RawSpan], by_id: Mapping[str, RawSpan]) -> Run:
    root, *rest = spans
    rest = [span for span in rest if isinstance(span.attributes.get("drift.step.index"), int)]
    rest.sort(key=lambda span: span.attributes["drift.step.index"])
    steps = [_step(span, by_id[span.parent_id].attributes) for span in rest]
    if root.attributes.get("drift.content") != "full":
        return Run(run_id, (Step(root.span_id, "answer", gap=_NO_CONTENT),))
    if len(steps) != root.attributes.get("drift.run.steps"):
        return Run(run_id, (Step("lost", "tool", gap=_LOST, span="s000"), *steps), (f"{_LOST.capitalize()}.",))
    return Run(run_id, tuple(steps))


def _step(span: RawSpan, semantic: Mapping[str, Any]) -> Step:
    fields = fields_of(span.attributes)
    return Step(
        id=fields.pop("id") or span.span_id,
        **fields,
        agent=str(semantic.get("drift.agent", "main")),
        span=str(semantic.get("drift.span.id", "s000")),
        start_ns=span.start_ns,
        end_ns=span.end_ns,
    )
