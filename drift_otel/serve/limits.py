"""The sizes and times that an auditor holds to. docs/serve.md states each."""

from dataclasses import dataclass

MIB = 1024 * 1024


@dataclass(frozen=True, slots=True)
class Limits:
    quiet: float = 5.0
    """Seconds without a new span, once the root is in, before a trace is audited."""
    max_age: float = 3600.0
    """Seconds from a trace's first span until it is audited, complete or not."""
    spool_bytes: int = 1024 * MIB
    reserve_bytes: int = 64 * MIB
    """Held back for when the disk is full: room for the largest request, and for the writes that drain the spool."""
    jammed: float = 60.0
    """Seconds for which unfinished traces alone may keep the spool full, before the oldest are audited as they are."""
    remembered: int = 1_000_000
    """How many audited traces are remembered, so that their late spans are dropped."""
    request_bytes: int = 32 * MIB
    request_spans: int = 100_000
    request_seconds: float = 60.0
    trace_bytes: int = 128 * MIB
    trace_spans: int = 50_000
    audit_seconds: float = 900.0
    attempts: int = 3
    """How often an audit may be cut off, by a crash or by `audit_seconds`, before its trace is `unchecked`."""

    @property
    def of_a_trace(self) -> str:
        return f"{self.trace_spans:,} spans or {self.trace_bytes / MIB:g} MiB"


class TooLarge(Exception):
    """A request is over a limit, and sending it again will not help."""


class Busy(Exception):
    """A request cannot be taken now, and should be sent again."""
