"""One invocation of an agent. The outermost is a run; one inside it ends in a handoff."""

import os
import time
import weakref
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from opentelemetry import trace

from drift_otel import config
from drift_otel.export import providers
from drift_otel.export.content import fit
from drift_otel.export.spans import Writer
from drift_otel.gate.policy import FLAG, Answer, Blocked, Gate, Outcome
from drift_otel.gate.writes import Writes
from drift_otel.judges.own.contacts import Contact, OwnModel
from drift_otel.live import openings, publishing
from drift_otel.live.recording import Recording
from drift_otel.live.sessions import MEMORY, Session
from drift_otel.live.values import replies
from drift_otel.model.run import Step, StepKind
from drift_otel.runtime import notices
from drift_otel.runtime.finalizers import CLEANUP, deferred
from drift_otel.runtime.guard import EXPORTING, Guard
from drift_otel.runtime.pending import Pending
from drift_otel.runtime.scheduler import SCHEDULER
from drift_otel.runtime.scope import Place, Scope, follow_into_thread_pools, here

if TYPE_CHECKING:
    from drift_otel.conversation.messages import Call
    from drift_otel.model.report import Report

before_run: set[Callable[[], object]] = set()

_EXIT_SECONDS = 5
_unfinished: "weakref.WeakSet[Agent]" = weakref.WeakSet()


class Agent(Scope):
    """No method raises."""

    def __init__(
        self, name: str, gate: Gate, on_report: notices.OnReport | None, parent: "Agent | None", call: Scope | None
    ) -> None:
        self.name, self.parent, self._call, self.on_report = name, parent, call, on_report
        self.recording: Recording = parent.recording if parent else Recording(name)
        if parent is None:
            gate = gate.for_run(config.default_gate, self.recording.settings.gate)
        self.gate: Gate = self.in_mode(gate.for_handoff(parent.gate.intended) if parent else gate)
        self.is_revisable: bool = self.gate.mode == "revise" or (parent is not None and parent.is_revisable)
        """Whether it, or an agent above it, may be sent back."""
        self.writes: Writes | None = None
        """The tools that its adapter names as writes."""
        self.guard: Guard = self.recording.guard
        """A fault inside `with guard:` is kept from the host, and makes the run `unchecked`."""
        self.path, self.task = "main", ""
        self.open = True
        """Until its spans have ended. After an audit, it is open only if its answer was sent back."""
        self.working = True
        self.attempts = 0
        self.steps_before_retry = 0
        """How many steps the run had when this agent last answered."""
        self.has_tools = False
        """Whether a hook saw that it, or one of its sub-agents, could call a tool."""
        self.last_reply: replies.Reply | None = None
        """Its model's, until a tool is called."""
        self.requested: list[Call] = []
        """The tool calls that its model last asked for, and that have not begun."""
        self.notes: dict[str, Any] = {}
        """For what an integration has to remember about this invocation."""
        self._id = self._objective = ""
        self._pending: Pending[Outcome] | None = None

    @property
    def waits(self) -> bool:
        """Whether the caller waits for the audit of the answer."""
        return self.gate.waits(self.parent is None)

    @property
    def is_off(self) -> bool | None:
        """A retry that is under way is still followed, so that it does not repeat its writes."""
        recording = self.recording
        if not recording.settings.is_off:
            return False if recording.open and not recording.has_returned else None
        return None if recording.has_returned else not recording.is_retried

    @property
    def is_enforced(self) -> bool:
        return self.recording.settings.mode == "enforce"

    def in_mode(self, gate: Gate) -> Gate:
        """The gate as it works in this run."""
        return gate if self.is_enforced else gate.in_shadow()

    def require_audit(self) -> None:
        """Takes the run into the sample, since something depends on its grades."""
        recording, top = self.recording, self
        while top.parent is not None:
            top = top.parent
        with recording.lock:
            recording.is_audited = True
            if recording.writer is None and recording.telemetry.tracer is not None and top.span.is_recording():
                recording.writer = Writer(recording.telemetry.tracer, recording.settings.content, recording.id)

    @property
    def has_prompted(self) -> bool:
        """Whether the run has called a model."""
        return self.recording.model_called

    def place(self) -> Place:
        return Place(self, None, "" if self.parent else self._objective)

    def steps(self) -> tuple[Step, ...]:
        """The whole run's so far."""
        return self.recording.snapshot().steps

    def begin(self, task: object, objective: str, run_id: str, session: Session | None) -> None:
        recording, self._objective = self.recording, objective
        if recording.settings.mode == "off":
            follow_into_thread_pools()
            return
        opening = openings.Opening(task)
        self.task = opening.question
        if self.parent is not None:
            self.path = recording.path_for(self.parent.path, self.name)
        if recording.telemetry.tracer is not None:
            above = (self._call or self.parent).span if self.parent else trace.get_current_span()
            with EXPORTING:
                publishing.start_span(self, recording.telemetry.tracer, above, run_id)
        if recording.is_audited or self.gate.holds_streams:
            with EXPORTING:
                self.require_audit()
        self._id = recording.id_for(self.span)
        _unfinished.add(self)
        if self.parent is not None:
            return
        follow_into_thread_pools()
        for prepare in before_run:
            prepare()
        recording.id = run_id or recording.id or os.urandom(16).hex()
        if session is not None:
            openings.join(self, session)
        opening.add_to(self)

    def record(self, kind: StepKind, output: str, input: str = "", name: str = "", **details: Any) -> None:
        """Adds a step that has no call of its own. `details` are other fields of `Step`."""
        with self.guard:
            self.add(Step("", kind, output, input, name, **details))

    def add(self, step: Step, turn: int | None = None) -> Step | None:
        """`record`, for a caller that holds the guard. None if the run could not keep it."""
        objective = "" if step.kind in ("handoff", "answer") else here.get().objective
        turn = self.recording.turn if turn is None else turn
        return self.recording.add_instant(replace(step, agent=self.path, objective=objective, turn=turn), self.span)

    def note_prompt(self, messages: object) -> None:
        """Keeps the run's first system prompt. A later one may hold a model's words, which are not evidence."""
        if not self.has_prompted:
            self.recording.model_called = True
            known = {step.output for step in self.steps() if step.kind == "user"}
            for sent in replies.read(messages):
                if sent.role == "system" and sent.text not in known:
                    self.record("user", sent.text.replace(self.task, "") if self.parent else sent.text, name="system")

    def name_writes(self, writes: Writes) -> None:
        self.writes, self.recording.has_named_writes = writes, True

    def note_tools(self) -> None:
        self.has_tools = True
        if self.parent is not None:
            self.parent.note_tools()

    def note_model(
        self, model: OwnModel, sent: Iterable[object], has_tools: bool, call: Scope | None = None
    ) -> Contact:
        """For a judge that asks the agent's own model. A call inside one of its tools is not this agent's work."""
        tool = getattr(call, "tool", None)
        path = self.path
        if tool is not None and tool.agent is self:
            path = f"{path}/{tool.name.replace('/', '-')}" if has_tools else ""
        contact = self.recording.contacts.note(model, path, has_tools)
        contact.add(sent)
        return contact

    def checkpoint(self, answer: Answer, gate: Gate = FLAG) -> Pending[Outcome]:
        """Audits something that the agent delivers on the way, under a gate of its own. The agent goes on."""
        step = Step("", "handoff", answer.text, self.task, self.name, gap=answer.gap)
        self.require_audit()
        decide = partial(self.in_mode(gate).decide, answer, 1)
        return self._audit(step, decide, partial(publishing.checkpoint, self), awaited=True)

    def check_write(self, write: Step, gate: Gate) -> Pending[Outcome]:
        """Audits a call that is yet to run. It becomes a step of the run only once it has ended."""
        recording = self.recording
        run = recording.snapshot()
        run = replace(run, steps=(*run.steps, write))
        pending = recording.pending(run, self.in_mode(gate).by_decision, partial(publishing.checkpoint, self))
        if self.is_enforced:
            self.require_audit()
        self._start_audit(pending, final=False, awaited=self.is_enforced)
        return pending

    def draft(self, text: str, arrived: "Callable[[Report], None]") -> "Pending[Report]":
        """Audits the opening of a handoff or an answer that is still being written. It becomes no step of the run."""
        from drift_otel.engine.drafts import SPAN

        recording = self.recording
        step = Step(f"{self._id}.draft{len(text)}", "answer", text, name=self.name, agent=self.path, span=SPAN)
        step = replace(step, kind="handoff", input=self.task) if self.parent else step
        run = recording.snapshot()
        run = replace(run, steps=(*run.steps, replace(step, turn=recording.turn)))
        pending = recording.pending(run, lambda report: report, lambda report, _: arrived(report))
        pending.start(recording, partial(recording.audit, run, False), False, True)
        return pending

    def end(self, answer: Answer, decide: "Callable[[Answer, int, Report], Outcome] | None" = None) -> Pending[Outcome]:
        """Audits the handoff or the final answer in the background. Unless it is sent back, the spans then end."""
        self._remember(answer.text)
        self.attempts += 1
        self.working = False
        self._note_return()
        self._end_streams()
        self.steps_before_retry = len(self.recording.steps)
        step_id = self._id if self.attempts == 1 else f"{self._id}.attempt{self.attempts}"
        step = Step(step_id, "answer", answer.text, name=self.name, gap=answer.gap)
        if self.parent is not None:
            step = replace(step, kind="handoff", input=self.task)
            if self._call is not None:
                self._call.reports += (answer.text,)
        pending = self._audit(
            step, partial(decide or self.gate.decide, answer, self.attempts), self._settled, self.waits
        )
        self._pending = pending if self.open else None
        return pending

    @deferred
    def fail(self, error: BaseException) -> None:
        """Ends without an answer."""
        under_way = self._pending
        self._note_return()
        if not self._close():
            return
        self._remember()
        cause = type(error).__qualname__
        with EXPORTING:
            self.span.set_attribute("error.type", fit(cause, 200))
        self._end_streams()
        if self.parent is not None or not self.recording.is_audited or self.recording.settings.is_off:
            publishing.end_without_report(self)
        else:
            with self.guard:
                recording, is_stopped = self.recording, isinstance(error, Blocked)
                gate = self.gate if is_stopped else FLAG  # With no answer, there is nothing to withhold.
                publish = partial(publishing.end_of_run, self, has_answer=is_stopped)
                pending = recording.pending(recording.snapshot(), gate.by_decision, publish)
                if isinstance(error, Blocked) and error.report.id == recording.id:
                    pending.settle(error.report)
                pending.give_up(f"The run ended with {cause} before it gave an answer.")
        if under_way is not None:
            under_way.cancel()

    def drop(self) -> None:
        """Ends with no report, for what turns out to be no agent at all."""
        self._note_return()
        if self._close():
            self._remember()
            publishing.end_without_report(self)

    def _note_return(self) -> None:
        if self.parent is None:
            self.recording.has_returned = True

    def _remember(self, answer: str = "") -> None:
        with self.guard:
            if self.parent is None and self.recording.session is not None:
                MEMORY.keep(self.recording.session, self.recording.turn, self.steps(), answer)

    def _end_streams(self) -> None:
        with self.guard:
            for end, path in list(self.recording.streams.items()):
                if path == self.path or self.parent is None:
                    end()

    def _audit(self, step: Step, decide: Any, publish: Any, awaited: bool) -> Pending[Outcome]:
        recording, kept, final = self.recording, None, step.kind == "answer"
        with recording.lock:  # No other step may come between this one and the snapshot that it ends.
            with self.guard:
                kept = self.add(step)
            pending = recording.pending(recording.snapshot(), decide, publish)
        if kept is None and recording.is_audited:
            pending.give_up(f"The {step.kind} could not be recorded: {recording.why_not()}.")
        else:
            self._start_audit(pending, final, awaited)
        return pending

    def _start_audit(self, pending: Pending[Outcome], final: bool, awaited: bool) -> None:
        recording = self.recording
        if recording.is_audited:
            pending.start(recording, partial(recording.audit, pending.run, final), final, awaited)
        else:
            pending.skip("The run is not in the sample.")

    def _settled(self, outcome: Outcome, pending: Pending[Outcome]) -> None:
        if self.open and outcome.action == "retry":
            self.working = self.recording.is_retried = True
            if self.parent is None:
                self.recording.has_returned = False
            publishing.checkpoint(self, outcome, pending)
        elif not self._close():
            return
        elif outcome.report.mode == "off":
            publishing.end_without_report(self)
        elif self.parent is None:
            publishing.end_of_run(self, outcome, pending)
        else:
            publishing.end_of_sub_agent(self, outcome, pending)

    def _close(self) -> bool:
        """True for the one caller that gets to end the spans."""
        with self.recording.lock:
            was_open, self.open, self.working, self._pending = self.open, False, False, None
        _unfinished.discard(self)
        return was_open


def drain(seconds: float) -> bool:
    """Waits until every agent that has returned or was abandoned has its report. False if the time ran out."""
    deadline = time.monotonic() + seconds
    return CLEANUP.drain(seconds) and SCHEDULER.drain(deadline - time.monotonic())


def _at_exit() -> None:
    drain(_EXIT_SECONDS)
    for agent in sorted(_unfinished, key=lambda agent: -len(agent.path)):
        agent.fail(SystemExit())


providers.before_exit.append(_at_exit)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unfinished.clear)
