"""Traces of a made-up research agent, as any OpenTelemetry SDK would send them under the GenAI conventions."""

import base64
import json
import os
import time
from collections.abc import Iterable
from typing import Any

from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span

SERVICE = "kelp-agent"
QUESTION = "How big was the kelp market in 2025?"
PAGE = "The kelp market was worth $4.1 billion in 2025, according to the Harbour Trade Review."
RIGHT = "The kelp market was worth $4.1 billion in 2025."
WRONG = "The kelp market was worth $9.7 billion in 2025."


def research(answer: str = RIGHT, pages: Iterable[str] = (PAGE,)) -> list[Span]:
    """One run: a model call and a search for each page, then the answer. Spans are as they end, so the root is last."""
    trace_id, root_id = os.urandom(16), os.urandom(8)
    began = time.time_ns() - 10**9
    question = _messages("user", {"type": "text", "content": QUESTION})
    reply = _messages("assistant", {"type": "text", "content": answer})
    steps: list[tuple[str, dict[str, str]]] = []
    for number, page in enumerate(pages, 1):
        arguments = {"query": "kelp market size 2025", "page": number}
        call = _messages(
            "assistant", {"type": "tool_call", "id": f"call{number}", "name": "search", "arguments": arguments}
        )
        steps.append(("chat scripted", {"gen_ai.input.messages": question, "gen_ai.output.messages": call}))
        tool = {
            "name": "search",
            "call.id": f"call{number}",
            "call.arguments": json.dumps(arguments),
            "call.result": page,
        }
        steps.append(("execute_tool search", {f"gen_ai.tool.{key}": value for key, value in tool.items()}))
    exchange = {"gen_ai.input.messages": question, "gen_ai.output.messages": reply}
    steps.append(("chat scripted", exchange))
    steps.append(("invoke_agent analyst", {"gen_ai.agent.name": "analyst", **exchange}))

    spans = [
        Span(
            trace_id=trace_id,
            span_id=os.urandom(8),
            parent_span_id=root_id,
            name=name,
            start_time_unix_nano=began + number * 10**7,
            end_time_unix_nano=began + number * 10**7 + 9 * 10**6,
            attributes=pairs({"gen_ai.operation.name": name.split()[0], **attributes}),
        )
        for number, (name, attributes) in enumerate(steps, 1)
    ]
    spans[-1].span_id, spans[-1].parent_span_id, spans[-1].start_time_unix_nano = root_id, b"", began
    return spans


def pairs(attributes: dict[str, str]) -> list[KeyValue]:
    return [KeyValue(key=key, value=AnyValue(string_value=value)) for key, value in attributes.items()]


def attributes_of(span: Span) -> dict[str, Any]:
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in span.attributes}


def request(spans: Iterable[Span]) -> ExportTraceServiceRequest:
    made = ExportTraceServiceRequest()
    resource = made.resource_spans.add()
    resource.resource.attributes.extend(pairs({"service.name": SERVICE}))
    resource.scope_spans.add().spans.extend(spans)
    return made


def as_protobuf(spans: Iterable[Span]) -> bytes:
    return request(spans).SerializeToString()


def as_json(spans: Iterable[Span]) -> bytes:
    """OTLP/JSON, which differs from protobuf's own in its hex ids and numeric enums."""
    document = MessageToDict(request(spans), use_integers_for_enums=True)
    for span in document["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        for key in {"traceId", "spanId", "parentSpanId"} & set(span):
            span[key] = base64.b64decode(span[key]).hex()
    return json.dumps(document).encode()


def _messages(role: str, part: dict[str, Any]) -> str:
    return json.dumps([{"role": role, "parts": [part]}])
