"""What is done about a decision."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, get_args

if TYPE_CHECKING:
    from drift_otel.model.report import Report

Mode = Literal["flag", "block", "revise", "edit"]
Outcome = Literal["release", "append_findings", "edit", "retry", "withhold"]
"""`append_findings` releases the answer too, with the findings after it. `edit` releases `editing.edited`."""


class Blocked(Exception):
    """An answer was withheld. `report` says why, and holds the answer; the message does not."""

    def __init__(self, report: "Report") -> None:
        super().__init__(f"The answer was withheld ({report.decision}). {report.reason}"[:300])
        self.report = report

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.report,)


@dataclass(frozen=True, slots=True)
class Gate:
    mode: Mode = "flag"
    allow_unchecked: bool = False
    retries: int = 1
    wait: bool | None = None
    """Whether the caller waits for the audit. None: for a final answer, and wherever the gate may act."""
    append_findings: bool = False

    def __post_init__(self) -> None:
        if self.mode not in get_args(Mode):
            raise ValueError(f"gate must be one of {', '.join(get_args(Mode))}, not {self.mode!r}")
        if not isinstance(self.retries, int) or self.retries < 0:
            raise ValueError(f"retries must be a whole number from 0, not {self.retries!r}")
        if self.wait is False and self.mode != "flag":
            raise ValueError(f'gate="{self.mode}" has to wait for the audit, so it cannot go with wait=False')

    def waits(self, outermost: bool) -> bool:
        return outermost or self.mode != "flag" if self.wait is None else self.wait

    @property
    def holds_streams(self) -> bool:
        """Whether no item of a streamed answer may pass before the decision."""
        return self.mode != "flag" or self.append_findings

    def planned(self, report: "Report", editable: str) -> "Report":
        """Adds what `edit` cuts. `editable` is the answer, or "" if the caller cannot put other text in its place."""
        if self.mode != "edit" or report.decision != "block":
            return report
        from drift_otel.gate import editing

        return editing.planned(report, editable, self.allow_unchecked)

    def outcome(self, report: "Report", attempts: int) -> Outcome:
        """What is done with the latest of `attempts` answers. Another cannot mend a judge that failed."""
        if self.mode == "revise" and report.decision == "block" and attempts <= self.retries:
            return "retry"
        if self.mode == "edit" and report.cut:
            return "edit"
        unchecked = report.decision == "unchecked" and not self.allow_unchecked
        if self.mode != "flag" and (report.decision == "block" or unchecked):
            return "withhold"
        return "append_findings" if self.append_findings and report.decision != "pass" else "release"


FLAG = Gate()
