"""A live run's steps as span attributes, and back again. This is a stored format, versioned by `VERSION`."""

import json
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, cast, get_args

from drift_otel.errors import InputError
from drift_otel.export.content import CUT, fit, fit_json, size
from drift_otel.model.run import Run, Step, StepKind

if TYPE_CHECKING:
    from drift_otel.readers.traces.spans import RawSpan

VERSION = 1
ROLE = "drift.role"

_NO_CONTENT = 'the trace was recorded without content; set drift_otel.configure(content="full")'
_WAS_CUT = "its text was cut short in the trace; raise content_limit in drift_otel.configure"
_LOST = "some of the run's spans are missing from the trace"


def is_ours(attributes: Mapping[str, Any] | None) -> bool:
    """Whether drift-otel emitted the span."""
    return attributes is not None and ROLE in attributes


def attributes_of(step: Step, index: int, span_id: str, limit: int) -> dict[str, Any]:
    """What a step's span carries at "full". Its run, agent and semantic span are told by the span's ancestors."""
    found: dict[str, Any] = {"drift.step.index": index}
    sent = fit(step.input, limit // 3)
    room = limit - size(sent)
    if step.kind == "tool":
        shown = fit(step.output, room)
        found["gen_ai.tool.call.arguments"], found["gen_ai.tool.call.result"] = sent, shown
    elif step.kind == "llm":
        shown = found["gen_ai.output.messages"] = message("assistant", step.output, limit // 2)
    else:
        shown = found["drift.step.output"] = fit(step.output, room)
        found |= {"drift.step.kind": step.kind, "drift.step.name": fit(step.name, 200), "drift.step.input": sent}
    found["drift.step.length"] = len(sent) + len(shown)  # The SDK's own length limit cuts without a mark.
    if step.id != span_id:
        found["drift.step.id"] = step.id
    if step.error:
        found["drift.step.failed"] = True
    if step.gap:
        found["drift.step.gap"] = fit(step.gap, 300)
    if step.opinion is not None:
        found["drift.step.opinion"] = step.opinion
    if step.objective:
        found["drift.step.objective"] = fit(step.objective, 300)
    return found


def message(role: str, text: str, limit: int) -> str:
    """One text as the GenAI conventions' list of messages."""
    return fit_json([{"role": role, "parts": [{"type": "text", "content": text}]}], limit)


def restore(spans: "Iterable[RawSpan]") -> list[Run]:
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


def _run(run_id: str, spans: "list[RawSpan]", by_id: "Mapping[str, RawSpan]") -> Run:
    root, *rest = spans
    rest = [span for span in rest if isinstance(span.attributes.get("drift.step.index"), int)]
    rest.sort(key=lambda span: span.attributes["drift.step.index"])
    steps = [_step(span, by_id[span.parent_id].attributes) for span in rest]
    if root.attributes.get("drift.content") != "full":
        return Run(run_id, (Step(root.span_id, "answer", gap=_NO_CONTENT),))
    if len(steps) != root.attributes.get("drift.run.steps"):
        return Run(run_id, (Step("lost", "tool", gap=_LOST, span="s000"), *steps), (f"{_LOST.capitalize()}.",))
    return Run(run_id, tuple(steps))


def _step(span: "RawSpan", semantic: Mapping[str, Any]) -> Step:
    def text(*names: str) -> str:
        return next((str(span.attributes[name]) for name in names if name in span.attributes), "")

    kind = text("drift.step.kind", ROLE)
    sent = text("gen_ai.tool.call.arguments", "drift.step.input")
    shown = text("gen_ai.tool.call.result", "gen_ai.output.messages", "drift.step.output")
    whole = len(sent) + len(shown) == span.attributes.get("drift.step.length")
    output = _said(shown) if kind == "llm" else shown
    opinion = span.attributes.get("drift.step.opinion")
    return Step(
        id=text("drift.step.id") or span.span_id,
        kind=cast(StepKind, kind) if kind in get_args(StepKind) else "llm",
        output=output.removesuffix(CUT),
        input=sent.removesuffix(CUT),
        name=text("drift.step.name", "gen_ai.tool.name", "gen_ai.request.model"),
        agent=str(semantic.get("drift.agent", "main")),
        error="drift.step.failed" in span.attributes,
        opinion=opinion if isinstance(opinion, bool) else None,
        gap=text("drift.step.gap") or ("" if whole and not output.endswith(CUT) else _WAS_CUT),
        objective=text("drift.step.objective"),
        span=str(semantic.get("drift.span.id", "s000")),
        start_ns=span.start_ns,
        end_ns=span.end_ns,
    )


def _said(messages: str) -> str:
    try:
        return str(json.loads(messages)[0]["parts"][0]["content"])
    except (ValueError, LookupError, TypeError, RecursionError):
        return ""
