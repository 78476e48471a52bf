"""Langfuse's traces, as its UI downloads them and its API returns them, and lists of its observations."""

from collections.abc import Iterator
from dataclasses import replace

from drift_otel.conversation import spellings
from drift_otel.conversation.values import Json, first, mapping, parsed, sequence, text
from drift_otel.errors import InputError
from drift_otel.readers.formats import Foreign, Format, each, separately
from drift_otel.readers.traces.payloads import unquoted
from drift_otel.readers.traces.spans import RawSpan, nanoseconds


def _listed(record: Json) -> list[object]:
    listed = first(record, "observations", "data") or mapping(record.get("trace")).get("observations")
    return sequence(listed) or [record]


def _recognises(record: Json) -> bool:
    keys = mapping(_listed(record)[0]).keys()
    is_observation = keys >= {"traceId", "type", "startTime"} or keys >= {"trace_id", "type", "start_time"}
    return is_observation or "htmlPath" in {*keys, *record} or {"trace", "observations"} <= record.keys()


def _spans(record: Json) -> Iterator[RawSpan | InputError]:
    if "type" not in mapping(_listed(record)[0]):
        yield Foreign("this Langfuse trace comes without its observations; download the trace itself, or export those")
        return
    found = list(separately("observation", _listed(record), _span))
    spans = [span for span in found if isinstance(span, RawSpan)]
    tops = [span for span in spans if not span.parent_id]
    trace = mapping(record.get("trace")) or record
    if len(tops) < 2 or ("observations" not in record and "observations" not in trace):
        yield from found
        return
    # In older SDKs the trace itself is the root, and has the question and the answer.
    whole = _span({**trace, "id": "trace", "traceId": tops[0].trace_id, "type": "SPAN"})
    yield replace(whole, start_ns=min(s.start_ns for s in spans), end_ns=max(s.end_ns for s in spans))
    yield from (replace(s, parent_id=s.parent_id or "trace") if isinstance(s, RawSpan) else s for s in found)


def _span(observation: Json) -> RawSpan:
    """An observation that came over OTLP keeps its span's own attributes in its metadata."""
    metadata = mapping(parsed(unquoted(observation.get("metadata"))))
    given = {key: unquoted(observation.get(key)) for key in ("type", "input", "output", "level")}
    if "tool_call_id" in spellings.message(mapping(parsed(given["output"]))):  # Older SDKs have no type for a tool.
        given["type"] = "TOOL"
    trace_id, span_id = text(first(observation, "traceId", "trace_id")), text(observation.get("id"))
    if not trace_id or not span_id:
        raise InputError('it needs an "id" and a "traceId"')
    start = nanoseconds(first(observation, "startTime", "start_time"))
    return RawSpan(
        trace_id=trace_id,
        span_id=span_id,
        parent_id=text(first(observation, "parentObservationId", "parent_observation_id")),
        name=text(observation.get("name")),
        start_ns=start,
        end_ns=nanoseconds(first(observation, "endTime", "end_time")) or start,
        attributes={
            "metadata": list(metadata),
            **mapping(parsed(metadata.get("attributes"))),
            **{f"langfuse.observation.{key}": value for key, value in given.items() if value is not None},
        },
    )


FORMAT = Format("Langfuse", _recognises, each(_spans))
