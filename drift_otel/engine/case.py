"""The state of one run's audit, which grows from handoff to handoff."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from drift_otel.engine.evidence.index import Evidence
from drift_otel.engine.evidence.provenance import gap_in
from drift_otel.engine.segment import Segmenter
from drift_otel.model.report import Checkpoint, ClaimType, Verdict
from drift_otel.model.run import Step, scrubbed

Role = Literal["statement", "answer", "support", "constraint", "guess"]
"""`statement`: part of what was delivered. `answer`: a bare answer joined to its question. `support`: reasoning given
beside a bare answer. `constraint`: a condition of the question. `guess`: a hypothesis that nothing came to rest on."""


@dataclass(frozen=True, slots=True)
class Company:
    """The claims that were delivered together with one, itself among them. None for a claim graded by itself."""

    size: int = 0
    terms: frozenset[str] = frozenset()
    decisive: bool = False
    """Whether they are so few, or so chosen, that each of them carries the answer."""


@dataclass(frozen=True, slots=True)
class Entry:
    """A claim in the working ledger. `introduced_at`, `consequential_at` and `used_by` are span ids."""

    id: str
    text: str
    type: ClaimType = "evidence"
    role: Role = "statement"
    value: str = ""
    """For a bare answer, the answer itself."""
    urls: tuple[str, ...] = ()
    """Addresses cited for the claim."""
    company: Company = field(default_factory=Company)
    introduced_at: str = ""
    consequential_at: str | None = None
    used_by: tuple[str, ...] = ()
    rests_on: tuple[str, ...] = ()
    restates: tuple[str, ...] = ()
    """Those of `rests_on` that it only repeats. Once it has a source of its own, it no longer needs them."""
    verdict: Verdict | None = None

    @property
    def direct(self) -> bool:
        return self.verdict is not None and self.verdict.support == "direct"


Ledger = dict[str, Entry]


@dataclass(slots=True)
class Case:
    """What the stages share. A live run keeps one, so each audit pays only for the steps that are new."""

    steps: dict[str, Step] = field(default_factory=dict)
    """The steps so far by id, in order and without secrets. While a handoff is audited, nothing after it is here."""
    span_of: dict[str, str] = field(default_factory=dict)
    evidence: Evidence = field(default_factory=Evidence)
    ledger: Ledger = field(default_factory=dict)
    """The claims of the handoffs so far."""
    checkpoints: dict[str, Checkpoint] = field(default_factory=dict)
    question: str = ""
    notes: list[str] = field(default_factory=list)
    tokens: int = 0
    scratch: dict[str, Any] = field(default_factory=dict)
    """For what a judge wants to remember during one run."""
    segmenter: Segmenter = field(default_factory=Segmenter)
    lock: threading.Lock = field(default_factory=threading.Lock)
    proceed: Callable[[], bool] = lambda: True
    """Asked between small units of work. It may wait while a more urgent audit runs, and is False once time is up."""

    def take(self, step: Step) -> Step:
        self.steps[step.id] = step = scrubbed(replace(step, gap=step.gap or gap_in(step)))
        self.span_of[step.id] = step.span or self.segmenter.place(
            step.agent, step.kind, step.name, step.input, step.objective
        )
        if step.sets_task:
            self.question = step.output
        self.evidence.add(step)
        return step

    def task(self, step: Step) -> str:
        """The question that a handoff or an answer replies to."""
        return (step.input if step.kind == "handoff" else "") or self.question
