"""Recorded spans, whatever carried them, and the runs that they make."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from drift_otel.model.run import Run


@dataclass(frozen=True, slots=True)
class RawSpan:
    trace_id: str
    """Ids are lower-case hex. A root's `parent_id` is empty."""
    span_id: str
    parent_id: str = ""
    name: str = ""
    start_ns: int = 0
    end_ns: int = 0
    attributes: Mapping[str, Any] = field(default_factory=dict)
    error: bool = False
    events: Sequence[tuple[str, Mapping[str, Any]]] = ()
    """Each event's name and attributes."""
    dropped_attributes: int = 0
    service: str = ""


def runs_from(spans: Iterable[RawSpan]) -> list[Run]:
    """The runs in spans of any number of traces, in any order and with any repeats, earliest first.

    A trace with no agent, model or tool span gives none.
    """
    from drift_otel.readers.traces import assemble as traces

    return traces.assemble(spans)
