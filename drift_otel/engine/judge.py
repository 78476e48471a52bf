"""What a judge must do, and the stages that it may take over."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Self

from drift_otel.engine import review
from drift_otel.engine.case import Case
from drift_otel.engine.claims.ledger import Entry
from drift_otel.engine.review import Review
from drift_otel.engine.tracer import Mark
from drift_otel.model.report import Verdict
from drift_otel.model.run import Run, Step


class Judge(ABC):
    """One judge serves many runs at once, so whatever belongs to a run goes on its `Case`.

    A stage that cannot finish raises `JudgeError`, and the decision is `unchecked`.
    """

    name: str
    strictness: float = 0.5
    """A failed claim blocks if its risk is above 1 - strictness."""
    most_requests: int = 0
    """How many it has in flight at most, for a judge that lets other audits run while it waits for them."""

    def with_strictness(self, strictness: float) -> Self:
        if not 0 < strictness < 1:
            raise ValueError(f"strictness must lie between 0 and 1, not {strictness!r}")
        changed = copy.copy(self)
        changed.strictness = strictness
        return changed

    def prepare(self) -> None:  # noqa: B027
        """Gets ready ahead of the first audit, or raises `JudgeError`."""

    def offline(self) -> "Judge":
        """The judge for runs that are not live. Call it on a prepared one. It may raise `JudgeError`."""
        return self

    def segment(self, case: Case, run: Run) -> Run:
        """A recorded run, with `Step.span` set if the judge draws its own spans. A live run's are already fixed."""
        return run

    def review(self, case: Case, step: Step) -> Review:
        """Puts the claims of a handoff or an answer in the ledger, graded, with all that they rest on."""
        return review.by_rule(case, self, step)

    def review_write(self, case: Case, step: Step, *, has_run: bool) -> Callable[[], Review]:
        """The same for a write, against the evidence as it is now. The review is complete once the result is called.

        Nothing waits for the review of a write that `has_run`, but the answer after it.
        """
        found = review.write_by_rule(case, self, step, has_run=has_run)
        return lambda: found

    @abstractmethod
    def grade(self, case: Case, entries: Sequence[Entry]) -> Sequence[Verdict | None]:
        """One verdict an entry, against `case.evidence`, or None for a sentence that claims nothing.

        The seeker applies the evidence rules afterwards.
        """

    def trace_unanswered(self, case: Case) -> Sequence[Mark]:
        """Where a run that ended without an answer went wrong, if the judge can tell."""
        return ()
