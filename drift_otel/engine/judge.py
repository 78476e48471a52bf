"""What a judge must do, and the stages that it may take over."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from drift_otel.engine import tracer
from drift_otel.engine.case import Case
from drift_otel.engine.claims import keeper
from drift_otel.engine.claims.ledger import Entry, Ledger
from drift_otel.model.report import Span, Verdict
from drift_otel.model.run import Run, Step


class Judge(ABC):
    """One judge serves many runs at once, so whatever belongs to a run goes on its `Case`.

    A stage that cannot finish raises `JudgeError`, and the decision is `unchecked`.
    """

    name: str

    def prepare(self) -> None:  # noqa: B027
        """Gets ready ahead of the first audit, or raises `JudgeError`."""

    def segment(self, case: Case, run: Run) -> Run:
        """A recorded run, with `Step.span` set if the judge draws its own spans. A live run's are already fixed."""
        return run

    def keep(self, case: Case, step: Step) -> list[Entry]:
        """The draft claims of a handoff or an answer: every sentence, and the commitments on the way."""
        return keeper.keep(case, step)

    @abstractmethod
    def grade(self, case: Case, entries: Sequence[Entry]) -> Sequence[Verdict | None]:
        """One verdict an entry, against `case.evidence`, or None for a sentence that claims nothing.

        The seeker applies the evidence rules afterwards.
        """

    def trace(self, case: Case, spans: list[Span], ledger: Ledger, path: Sequence[str]) -> list[Span]:
        """The spans, with the harmful ones marked. `path` has the ids of the claims that the answer rests on."""
        return tracer.trace(spans, ledger, path)
