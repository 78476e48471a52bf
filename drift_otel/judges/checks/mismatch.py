"""What an exact check finds wrong with a claim."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from drift_otel.engine.evidence.index import Passage
from drift_otel.model.report import Fault, Verdict

CERTAIN = 0.95
"""The risk of a claim that an exact check settles."""


@dataclass(frozen=True, slots=True)
class Mismatch:
    support: Literal["weak", "missing", "conflicting"]
    """The best grade that the claim can still get."""
    reason: str
    passages: tuple[Passage, ...] = ()
    fault: Fault | None = None

    def verdict(self, wanted: Collection[str] = ()) -> Verdict:
        citations = tuple(passage.cite(wanted) for passage in self.passages)
        risk = 0.0 if self.support == "weak" else CERTAIN
        return Verdict(support=self.support, reason=self.reason, citations=citations, risk=risk, fault=self.fault)
