"""The state of one run's audit, which grows from handoff to handoff."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from drift_otel.engine.claims.ledger import Ledger
from drift_otel.engine.evidence.index import Evidence
from drift_otel.engine.evidence.provenance import gap_in
from drift_otel.engine.segment import Segmenter
from drift_otel.model.report import Checkpoint, Sentence
from drift_otel.model.run import Step, scrubbed


@dataclass(slots=True)
class Case:
    """What the stages share. A live run keeps one, so each audit pays only for the steps that are new."""

    steps: dict[str, Step] = field(default_factory=dict)
    """The steps so far by id, in order and without secrets. While a handoff is audited, nothing after it is here."""
    span_of: dict[str, str] = field(default_factory=dict)
    evidence: Evidence = field(default_factory=Evidence)
    ledger: Ledger = field(default_factory=Ledger)
    """The claims of the handoffs so far."""
    checkpoints: dict[str, Checkpoint] = field(default_factory=dict)
    sentences: dict[str, tuple[Sentence, ...]] = field(default_factory=dict)
    """Of each handoff and answer, by its step id."""
    question: str = ""
    notes: list[str] = field(default_factory=list)
    tokens: int = 0
    scratch: dict[str, Any] = field(default_factory=dict)
    """For what a judge wants to remember during one run."""
    segmenter: Segmenter = field(default_factory=Segmenter)
    lock: threading.Lock = field(default_factory=threading.Lock)
    is_awaited: bool = False
    """Whether a caller is held up until this audit ends."""
    agent_model: tuple[Any, str] | None = None
    """The client and the model that a live agent calls."""
    proceed: Callable[[], bool] = lambda: True
    """Asked between small units of work. It may wait while a more urgent audit runs, and is False once time is up."""

    def take(self, step: Step) -> Step:
        self.steps[step.id] = step = scrubbed(replace(step, gap=step.gap or gap_in(step)))
        self.span_of[step.id] = step.span or self.segmenter.place(
            step.agent, step.kind, step.name, step.input, step.objective
        )
        if step.sets_task:
            self.question = step.output
        self.evidence.add(step, self.proceed)
        return step

    def task(self, step: Step) -> str:
        """The question that a handoff or an answer replies to."""
        return (step.input if step.kind == "handoff" else "") or self.question
