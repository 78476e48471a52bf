"""Recorded spans, whatever carried them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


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
