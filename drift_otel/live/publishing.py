"""What the world is told of an agent: its span, its metrics and its report. Nothing here changes a verdict."""

import time
from typing import TYPE_CHECKING

from opentelemetry import trace

from drift_otel.export import metrics
from drift_otel.export.spans import as_checkpoint, rollout_attributes
from drift_otel.export.steps import message
from drift_otel.gate.policy import Outcome
from drift_otel.live import spans
from drift_otel.model.run import CHECKPOINT_KINDS
from drift_otel.runtime import notices
from drift_otel.runtime.guard import EXPORTING
from drift_otel.runtime.pending import Pending

if TYPE_CHECKING:
    from drift_otel.live.agents import Agent
    from drift_otel.model.report import Report


def start_span(agent: "Agent", tracer: trace.Tracer, above: trace.Span, run_id: str) -> None:
    """A run that was given no id takes its trace's."""
    recording, settings = agent.recording, agent.recording.settings
    title, known = spans.of_agent(agent.name, agent.path, agent.gate.intended.mode, recording.conversation)
    span = agent.span = tracer.start_span(title, trace.set_span_in_context(above), attributes=known)
    if agent.parent is None:
        ids = span.get_span_context()
        within = f"-{ids.span_id:016x}" if above.get_span_context().is_valid else ""
        recording.id = run_id or f"{ids.trace_id:032x}{within}"
        span.set_attributes(rollout_attributes(settings.mode, settings.metadata, settings.content))
    if recording.telemetry.full:
        span.set_attribute("gen_ai.input.messages", message("user", agent.task, recording.telemetry.limit // 2))


def checkpoint(agent: "Agent", outcome: Outcome, pending: Pending[Outcome]) -> None:
    """Of a handoff, a write, or an answer that is sent back."""
    if outcome.report.mode == "off":
        return
    recording = agent.recording
    last = pending.run.steps[-1] if pending.run.steps else None
    kind = CHECKPOINT_KINDS.get(last.kind if last else "", "handoff")
    would_have = "refused" if kind == "write" and outcome.report.would_have else outcome.report.would_have
    if last and would_have:
        recording.would_have[last.id] = would_have
    with EXPORTING:
        if recording.writer and last and last.kind in CHECKPOINT_KINDS:
            steps = {step.id: step for step in pending.run.steps}
            point = as_checkpoint(outcome.report, last, outcome.stopped(is_write=kind == "write"))
            point = point.model_copy(update={"would_have": would_have})
            recording.writer.checkpoint(point, steps, pending.seconds)
    _count(agent, outcome.report, kind, pending, outcome.deed)


def end_of_sub_agent(agent: "Agent", outcome: Outcome, pending: Pending[Outcome]) -> None:
    checkpoint(agent, outcome, pending)
    _end_judged_span(agent, outcome, pending)
    notices.tell(agent.on_report, outcome.report)


def end_of_run(agent: "Agent", outcome: Outcome, pending: Pending[Outcome], has_answer: bool = True) -> None:
    recording = agent.recording
    recording.close()
    with EXPORTING:
        if recording.writer:
            recording.writer.conclude(agent.span, outcome.report, pending.run, pending.seconds, time.time_ns())
    _end_judged_span(agent, outcome, pending)
    _count(agent, outcome.report, "answer", pending, outcome.deed if has_answer else "no_answer")
    notices.finished(outcome.report, pending.run, agent.on_report, recording.settings.on_report)


def end_without_report(agent: "Agent") -> None:
    recording = agent.recording
    if agent.parent is None:
        recording.close()
        with EXPORTING:
            if recording.settings.is_off:
                agent.span.set_attribute("drift.mode", "off")
            elif not recording.is_audited:
                agent.span.set_attribute("drift.sampled", False)
            if recording.writer:
                recording.writer.abandon(time.time_ns())
    with EXPORTING:
        agent.span.end()


def _end_judged_span(agent: "Agent", outcome: Outcome, pending: Pending[Outcome]) -> None:
    telemetry, span = agent.recording.telemetry, agent.span
    with EXPORTING:
        spans.show_outcome(span, outcome)
        if telemetry.full and span.is_recording():
            answer = message("assistant", outcome.report.answer, telemetry.limit // 2)
            span.set_attribute("gen_ai.output.messages", answer)
    with EXPORTING:
        span.end(pending.asked_at if agent.attempts and not agent.waits else None)


def _count(agent: "Agent", report: "Report", point: metrics.Point, pending: Pending[Outcome], action: str) -> None:
    with EXPORTING:
        if agent.path in agent.recording.remote:  # Its judge's name is from outside, and a label makes a series.
            report = report.model_copy(update={"judge": "remote"})
        agent.recording.metrics.count(report, point, pending.seconds, action)
