"""Langfuse's own SDK as the tracer provider, exporting to a stand-in on loopback."""

import gzip
import subprocess
import sys

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from e2e.programs import environment
from tests import loopback

pytestmark = pytest.mark.e2e

PROGRAM = """
import sys
from contextlib import suppress
import drift_otel as drift, langfuse
from drift_otel.demo import agent, scripted
from opentelemetry import trace
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, in_memory_span_exporter

sdk = langfuse.Langfuse(public_key="pk-none", secret_key="sk-none", base_url=sys.argv[1])
emitted = in_memory_span_exporter.InMemorySpanExporter()
trace.get_tracer_provider().add_span_processor(SimpleSpanProcessor(emitted))
drift.configure("rules", content=sys.argv[2])
with scripted.client() as client, suppress(drift.Blocked):
    agent.ResearchAgent(client, scripted.MODEL).main(scripted.QUESTIONS[1])
drift.flush()
sdk.flush()
print(*(f"{span.context.span_id:016x}" for span in emitted.get_finished_spans()))
"""


@pytest.mark.parametrize("content", ["findings", "full"])
def test_every_span_is_exported(content):
    spans = []

    class Handler(loopback.QuietHandler):
        def do_POST(self):
            body = self.body()
            request = ExportTraceServiceRequest.FromString(gzip.decompress(body) if body[:2] == b"\x1f\x8b" else body)
            spans.extend(
                s for resource in request.resource_spans for scope in resource.scope_spans for s in scope.spans
            )
            self.send_response(200)
            self.end_headers()

    with loopback.Server(Handler) as server:
        command = [sys.executable, "-c", PROGRAM, server.address, content]
        done = subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    assert {span.span_id.hex() for span in spans} == set(done.stdout.split())
    assert any(span.name.startswith("conflicting: ") for span in spans)
