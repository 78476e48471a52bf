"""What an exact check finds wrong with a claim."""

from dataclasses import dataclass
from typing import Literal

from drift_otel.engine.evidence.index import Passage
from drift_otel.model.report import Fault

Kind = Literal[
    "figure_differs",
    "arithmetic",
    "negation",
    "field",
    "schedule",
    "trait",
    "unknown_field",
    "figure",
    "aside",
    "misplaced",
    "name",
    "gloss",
    "quotation",
]
CONFLICTS: tuple[Kind, ...] = ("figure_differs", "arithmetic", "negation", "field", "schedule")
"""The kinds in which a source plainly says otherwise."""


@dataclass(frozen=True, slots=True)
class Mismatch:
    kind: Kind
    reason: str
    passages: tuple[Passage, ...] = ()
    fault: Fault | None = None


@dataclass(frozen=True, slots=True)
class Findings:
    mismatches: tuple[Mismatch, ...] = ()
    confirmed: frozenset[str] = frozenset()
    """Terms of the claim that the evidence gives in another form, or that follow from it."""
    passages: tuple[Passage, ...] = ()
    """Where those were found."""

    def __add__(self, other: "Findings") -> "Findings":
        return Findings(
            self.mismatches + other.mismatches, self.confirmed | other.confirmed, self.passages + other.passages
        )
