"""Auditors behind the real Collector, with the config of the compose profile `fleet`."""

from contextlib import ExitStack

import pytest

from e2e.programs import Auditor, Collector, eventually, http
from e2e.traces import RIGHT, SERVICE, WRONG, as_protobuf, research

pytestmark = pytest.mark.e2e


@pytest.fixture
def fleet(tmp_path, jaeger):
    with ExitStack() as stack:
        export = f"http://{jaeger.otlp_http}"
        auditors = [stack.enter_context(Auditor(tmp_path, export, "--quiet-period", "0.2")) for _ in range(2)]
        yield stack.enter_context(Collector(tmp_path, jaeger, auditors)), auditors


def send(collector, spans):
    assert http(f"{collector.url}/v1/traces", as_protobuf(spans)).status == 200


def decisions(query, spans):
    stored = query.trace(spans[0].trace_id.hex())
    return [span["tags"]["drift.decision"] for span in stored if "drift.decision" in span["tags"]]


def test_no_trace_and_no_verdict_is_lost_when_an_auditor_and_the_collector_are_killed(fleet, query):
    collector, auditors = fleet
    traces = [research(answer) for answer in [RIGHT, WRONG] * 20]
    send(collector, (span for spans in traces for span in spans[:-1]))
    eventually(lambda: sum(auditor.health()["spool"]["waiting_traces"] for auditor in auditors) == len(traces))
    survivors = auditors[1].health()["spool"]["waiting_traces"]
    assert 0 < survivors < len(traces)

    auditors[0].kill()
    send(collector, (spans[-1] for spans in traces))
    for spans in traces:
        raw = {span.span_id.hex() for span in spans}
        eventually(lambda s=spans, raw=raw: raw <= {span["spanId"] for span in query.trace(s[0].trace_id.hex())})
    eventually(lambda: sum(auditors[1].health()["decisions"].values()) == survivors)

    collector.kill()
    collector.start()
    auditors[0].start()
    eventually(lambda: all(decisions(query, spans) for spans in traces))
    assert [decisions(query, spans) for spans in traces] == [["pass"], ["block"]] * 20
    assert query.search(SERVICE, "drift.decision", "block") >= {spans[0].trace_id.hex() for spans in traces[1::2]}
    assert not query.warnings(traces[1][0].trace_id.hex())


def test_spans_that_add_up_to_more_than_a_request_may_hold_all_arrive(fleet, query):
    collector, auditors = fleet
    spans = research()
    for span in spans:
        span.attributes.add(key="screenshot").value.string_value = "x" * 10_000_000
        send(collector, [span])
    eventually(lambda: any(auditor.health()["decisions"]["pass"] for auditor in auditors))
    eventually(lambda: decisions(query, spans) == ["pass"])
    raw = {span.span_id.hex() for span in spans}
    eventually(lambda: raw <= {span["spanId"] for span in query.trace(spans[0].trace_id.hex())})
