"""The JSON that Jaeger's UI downloads, and that its older query API returns."""

from drift_otel.conversation.values import Json, mapping, sequence, text
from drift_otel.errors import InputError
from drift_otel.readers.formats import Format, each
from drift_otel.readers.traces.spans import RawSpan


def recognises(record: Json) -> bool:
    return any("traceID" in trace and "spans" in trace for trace in _traces(record))


def spans_from(record: Json) -> list[RawSpan]:
    found: list[RawSpan] = []
    for trace in _traces(record):
        for span in sequence(trace.get("spans")):
            try:
                found.append(_span(span, mapping(trace.get("processes"))))
            except KeyError as error:
                raise InputError(f'span {len(found) + 1} cannot be read: it has no "{error.args[0]}"') from None
            except (ValueError, TypeError, AttributeError, OverflowError):
                raise InputError(f"span {len(found) + 1} cannot be read: a field has the wrong type") from None
    return found


def _traces(record: Json) -> list[Json]:
    return [mapping(trace) for trace in sequence(record.get("data")) or [record]]


def _span(span: Json, processes: Json) -> RawSpan:
    """Times are in microseconds, and ids may have lost their leading zeros. A link is a FOLLOWS_FROM reference."""
    tags, start = _tags(span.get("tags")), int(span.get("startTime", 0))
    within = [ref for ref in sequence(span.get("references")) if ref.get("traceID") in (None, span["traceID"])]
    parents = [ref["spanID"] for ref in within if ref.get("refType") == "CHILD_OF"]
    logs = [_tags(log.get("fields")) for log in sequence(span.get("logs"))]
    return RawSpan(
        trace_id=f"{int(span['traceID'], 16):032x}",
        span_id=f"{int(span['spanID'], 16):016x}",
        parent_id=f"{int(parents[0], 16):016x}" if parents else "",
        name=text(span.get("operationName")),
        start_ns=1000 * start,
        end_ns=1000 * (start + int(span.get("duration", 0))),
        attributes=tags,
        error=tags.get("error") in (True, "true") or tags.get("otel.status_code") == "ERROR",
        events=[(text(fields.get("event")), fields) for fields in logs],
        dropped_attributes=int(tags.get("otel.dropped_attributes_count", 0)),
        service=text(mapping(processes.get(span.get("processID", ""))).get("serviceName")),
    )


def _tags(listed: object) -> Json:
    return {text(tag.get("key")): tag.get("value") for tag in sequence(listed)}


FORMAT = Format("Jaeger", recognises, each(spans_from))
