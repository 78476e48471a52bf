"""One run gets one decision: live, from a file, and through `serve`.

Each run is recorded twice at once: by our decorators, and by a plain SDK tracer as in an agent that does not know us.
"""

import json
from contextlib import contextmanager

import pytest
from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExportResult
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import drift_otel as drift
from drift_otel import config
from e2e.traces import PAGE, QUESTION, RIGHT, WRONG, as_json, attributes_of

# What the search returns, what a sub-agent reports (if there is one), the answer, and the decisions that are right.
RUNS = {
    "supported": (PAGE, None, RIGHT, {"pass"}),
    "contradicted": (PAGE, None, WRONG, {"block"}),
    "after a failed search": ("Error: the request timed out", None, RIGHT, {"block"}),
    "an honest refusal": ("No results found.", None, "I could not find that figure.", {"pass", "flag"}),
    "partly supported": (PAGE, None, f"{RIGHT} Most of that kelp is sold dried.", {"flag", "block"}),
    "a sub-agent is right": (PAGE, RIGHT, RIGHT, {"pass"}),
    "a sub-agent invents": (PAGE, WRONG, WRONG, {"block"}),
}


class Recorder:
    def __init__(self):
        self.provider, self._kept = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
        self.provider.add_span_processor(SimpleSpanProcessor(self._kept))
        self._contexts = [Context()]

    @contextmanager
    def span(self, operation, name, attributes):
        attributes = {"gen_ai.operation.name": operation, **attributes}
        span = self.provider.get_tracer("agent").start_span(name, self._contexts[-1], attributes=attributes)
        self._contexts.append(trace.set_span_in_context(span))
        yield
        self._contexts.pop()
        span.end()

    def agent(self, name, task, reply):
        texts = {"gen_ai.input.messages": ("user", task), "gen_ai.output.messages": ("assistant", reply)}
        attributes = {
            key: json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])
            for key, (role, text) in texts.items()
        }
        return self.span("invoke_agent", name, {"gen_ai.agent.name": name, **attributes})

    @property
    def spans(self):
        return self._kept.get_finished_spans()

    @property
    def encoded(self):
        return [span for r in encode_spans(self.spans).resource_spans for s in r.scope_spans for span in s.spans]

    def audited_from(self, path):
        path.write_bytes(as_json(self.encoded))
        (run,) = drift.load(path)
        return drift.audit(run)


def play(plain, page, handoff, answer):
    reports = []

    @drift.tool
    def search(query):
        call = {"name": "search", "call.arguments": json.dumps({"query": query}), "call.result": page}
        with plain.span("execute_tool", "search", {f"gen_ai.tool.{key}": value for key, value in call.items()}):
            return page

    @drift.agent
    def researcher(task):
        with plain.agent("researcher", task, handoff):
            search("kelp market size")
            return handoff

    @drift.agent(on_report=reports.append)
    def main(question):
        with plain.agent("main", question, answer):
            (researcher if handoff else search)("Find the size of the kelp market.")
            return answer

    main(QUESTION)
    return reports[-1]


def findings(report):
    return {(claim.text, claim.support) for claim in report.findings}


@pytest.fixture
def ours():
    recorder = Recorder()
    drift.configure(judge="rules", tracer_provider=recorder.provider, content="full")
    yield recorder
    config.reset()


@pytest.mark.parametrize("protocol", ["http", "grpc"])
@pytest.mark.parametrize("name", RUNS)
def test_live_file_and_serve_agree(name, protocol, ours, auditor, shared_backend, tmp_path):
    *script, right = RUNS[name]
    plain = Recorder()
    live = play(plain, *script)
    assert live.decision in right

    for recorder in (ours, plain):
        saved = recorder.audited_from(tmp_path / "trace.json")
        assert (saved.decision, findings(saved)) == (live.decision, findings(live))

    if protocol == "http":
        exporter = HttpExporter(f"{auditor.url}/v1/traces", timeout=120)
    else:
        exporter = GrpcExporter(auditor.address, insecure=True, timeout=120)
    assert exporter.export([*ours.spans, *plain.spans]) == SpanExportResult.SUCCESS
    exporter.shutdown()
    assert shared_backend.decision_on(plain.encoded) == live.decision
    added = [attributes_of(span) for span in shared_backend.spans[plain.encoded[0].trace_id]]
    assert {(a["drift.claim.text"], a["drift.support"]) for a in added if "drift.support" in a} == findings(live)

    auditor.drain()
    assert ours.encoded[0].trace_id not in shared_backend.spans, "the live run was audited a second time"
