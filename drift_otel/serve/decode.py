"""OTLP export requests, in protobuf or JSON, as spans."""

import base64
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from drift_otel.errors import InputError
from drift_otel.readers.formats.backends import otlp
from drift_otel.readers.traces.spans import RawSpan
from drift_otel.serve.limits import TooLarge


@dataclass(slots=True)
class Batch:
    spans: list[RawSpan] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """Why each span that was left out cannot be read."""


def from_json(body: bytes, most_spans: int) -> Batch:
    try:
        document = json.loads(body)
    except ValueError as error:
        raise InputError(f"the body is not JSON: {error}") from None
    except RecursionError:
        raise InputError("the body is nested too deeply") from None
    spans = otlp.spans_from(document)
    _check_count(len(spans), most_spans)
    for number, span in enumerate(spans, 1):
        if not (0 <= span.start_ns < 2**64 and 0 <= span.end_ns < 2**64):
            raise InputError(f"span {number} cannot be read: a time is not an unsigned 64-bit number")
    return Batch(spans)


def from_protobuf(body: bytes, most_spans: int) -> Batch:
    """A Collector mixes many senders in one request, so one sender's bad span must not cost the others theirs."""
    try:
        request = ExportTraceServiceRequest.FromString(body)
    except DecodeError:
        raise InputError("the body is not a protobuf ExportTraceServiceRequest") from None
    _check_count(sum(len(s.spans) for r in request.resource_spans for s in r.scope_spans), most_spans)
    batch = Batch()
    for resource in request.resource_spans:
        service = next((a.value.string_value for a in resource.resource.attributes if a.key == "service.name"), "")
        for span in (span for scope in resource.scope_spans for span in scope.spans):
            try:
                batch.spans.append(_span(span, service))
            except InputError as error:
                batch.faults.append(f"span {len(batch.spans) + len(batch.faults) + 1} cannot be read: {error}")
    if batch.faults and not batch.spans:
        raise InputError(batch.faults[0])
    return batch


def _check_count(count: int, most: int) -> None:
    if count > most:
        raise TooLarge(f"the request has {count:,} spans, and the limit is {most:,}")


def _span(span: Span, service: str) -> RawSpan:
    return RawSpan(
        trace_id=_id(span.trace_id, 16, "trace_id"),
        span_id=_id(span.span_id, 8, "span_id"),
        parent_id=_id(span.parent_span_id, 8, "parent_span_id") if any(span.parent_span_id) else "",
        name=span.name,
        start_ns=span.start_time_unix_nano,
        end_ns=span.end_time_unix_nano,
        attributes=_attributes(span.attributes),
        error=span.status.code == Status.STATUS_CODE_ERROR,
        events=[(event.name, _attributes(event.attributes)) for event in span.events],
        dropped_attributes=span.dropped_attributes_count,
        service=service,
    )


def _id(given: bytes, length: int, name: str) -> str:
    if len(given) != length or not any(given):
        raise InputError(f"{name} must be {length} bytes, not all zero")
    return given.hex()


def _attributes(pairs: Iterable[KeyValue]) -> dict[str, Any]:
    return {pair.key: _value(pair.value) for pair in pairs}


def _value(value: AnyValue) -> Any:
    match value.WhichOneof("value"):
        case None:
            return None
        case "array_value":
            return [_value(item) for item in value.array_value.values]
        case "kvlist_value":
            return _attributes(value.kvlist_value.values)
        case "bytes_value":
            return base64.b64encode(value.bytes_value).decode()  # As OTLP/JSON spells it.
        case scalar:
            return getattr(value, scalar)
