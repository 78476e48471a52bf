"""OTLP/JSON, as the Collector's file exporter writes it and as OTLP/HTTP carries it. Tempo exports it too."""

import base64
import re
from collections.abc import Iterator
from typing import Any

from drift_otel.conversation.values import Json, first, mapping, text
from drift_otel.errors import InputError
from drift_otel.readers.formats import Format, each
from drift_otel.readers.traces.spans import RawSpan

_ROOTS = ("resourceSpans", "resource_spans", "batches")
_HEX = re.compile(r"[0-9a-fA-F]*")


def recognises(record: Json) -> bool:
    return any(key in _unwrapped(record) for key in _ROOTS)


def _unwrapped(record: Json) -> Json:
    """Jaeger's query API puts the request under "result", and Tempo's under "trace"."""
    return record if any(key in record for key in _ROOTS) else mapping(first(record, "result", "trace"))


def spans_from(document: object) -> list[RawSpan]:
    """The spans of a parsed export request. Raises InputError, naming the span and the cause."""
    if not isinstance(document, dict):
        raise InputError("OTLP/JSON must be an object")
    found: list[RawSpan] = []
    for resource in _objects(_unwrapped(document), *_ROOTS):
        service = _service(resource)
        for scope in _objects(resource, "scopeSpans", "scope_spans", "instrumentationLibrarySpans"):
            for span in _objects(scope, "spans"):
                try:
                    found.append(_span(span, service))
                except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
                    cause = error if isinstance(error, InputError) else "a field has the wrong type"
                    raise InputError(f"span {len(found) + 1} cannot be read: {cause}") from None
    return found


def _objects(parent: Json, *keys: str) -> Iterator[Json]:
    listed = first(parent, *keys) or []
    if not isinstance(listed, list) or not all(isinstance(item, dict) for item in listed):
        raise InputError(f'"{keys[0]}" must be a list of objects')
    return iter(listed)


def _service(resource: Json) -> str:
    pairs = _objects(mapping(resource.get("resource")), "attributes")
    named = next((mapping(pair.get("value")) for pair in pairs if pair.get("key") == "service.name"), {})
    return text(first(named, "stringValue", "string_value"))


def _span(span: Json, service: str) -> RawSpan:
    trace_id, span_id = _id(span, 32, "traceId", "trace_id"), _id(span, 16, "spanId", "span_id")
    if not trace_id or not span_id:
        raise InputError(f'it has no "{"spanId" if trace_id else "traceId"}"')
    return RawSpan(
        trace_id=trace_id,
        span_id=span_id,
        parent_id=_id(span, 16, "parentSpanId", "parent_span_id"),
        name=text(span.get("name")),
        start_ns=int(first(span, "startTimeUnixNano", "start_time_unix_nano") or 0),
        end_ns=int(first(span, "endTimeUnixNano", "end_time_unix_nano") or 0),
        attributes=_attributes(span, "attributes"),
        error=(span.get("status") or {}).get("code") in (2, "STATUS_CODE_ERROR"),
        events=[(text(event.get("name")), _attributes(event, "attributes")) for event in _objects(span, "events")],
        dropped_attributes=int(first(span, "droppedAttributesCount", "dropped_attributes_count") or 0),
        service=service,
    )


def _id(span: Json, digits: int, *keys: str) -> str:
    """OTLP/JSON spells ids in hex, but protobuf's own JSON printer in base64."""
    given = first(span, *keys) or ""
    try:
        spelled = given.lower() if _HEX.fullmatch(given) else base64.b64decode(given, validate=True).hex()
    except ValueError:
        spelled = None
    if spelled is None or len(spelled) > digits:
        raise InputError(f'"{keys[0]}" must be {digits} hex digits')
    return spelled.zfill(digits) if spelled.strip("0") else ""


def _attributes(parent: Json, key: str) -> Json:
    return {text(pair.get("key")): _value(pair.get("value") or {}) for pair in _objects(parent, key)}


def _value(wrapped: Json) -> Any:
    for kind, value in wrapped.items():
        if kind in ("intValue", "int_value"):
            return int(value)
        if kind in ("arrayValue", "array_value"):
            return [_value(item) for item in _objects(value, "values")]
        return _attributes(value, "values") if kind in ("kvlistValue", "kvlist_value") else value
    return None


FORMAT = Format("OTLP/JSON", recognises, each(spans_from))
