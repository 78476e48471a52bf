"""A trace that cannot be audited is `unchecked`, with the reason; it is never passed over in silence."""

from contextlib import closing
from dataclasses import replace

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from drift_otel import readers
from drift_otel.serve import decode, verdict
from drift_otel.serve.limits import Limits
from drift_otel.serve.spool import Spool
from drift_otel.serve.worker import Worker, WorkerLost
from e2e.traces import RIGHT, WRONG, as_protobuf, attributes_of, research
from tests.readers import logs, samples

RUBRIC = verdict.Rubric("rules", 0.5, "findings", Limits(quiet=0))


@pytest.fixture
def spooled(tmp_path):
    def through_the_spool(spans):
        with closing(Spool(tmp_path / "spool.db", RUBRIC.limits)) as spool:
            spool.add(decode.from_protobuf(as_protobuf(spans), 100).spans)
            return spool.take()

    return through_the_spool


def audits_of(trace):
    resources = ExportTraceServiceRequest.FromString(verdict.Verdicts(RUBRIC).on(trace).request).resource_spans
    spans = [span for resource in resources for span in resource.scope_spans[0].spans]
    return [span for span in spans if "drift.decision" in attributes_of(span)]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"cut": True}, "over the limit of 50,000 spans or 128 MiB"),
        ({"root": ""}, "root span did not arrive"),
        ({"given_up": True}, "crashed or ran out of time, 3 times"),
    ],
)
def test_an_incomplete_trace_is_unchecked(spooled, change, reason):
    (audit,) = audits_of(replace(spooled(research()), **change))
    assert attributes_of(audit)["drift.decision"] == "unchecked"
    assert reason in attributes_of(audit)["drift.reason"]


def test_a_fault_in_a_reader_gives_unchecked(spooled, monkeypatch):
    monkeypatch.setattr(verdict, "runs_from", lambda spans: 1 / 0)
    (audit,) = audits_of(spooled(research()))
    assert attributes_of(audit)["drift.reason"] == "The trace could not be read (ZeroDivisionError)."


def test_such_a_fault_is_logged_without_secrets(spooled, monkeypatch, caplog):
    key = "sk-" + "a1b2c3d4" * 4
    monkeypatch.setattr(verdict, "runs_from", lambda spans: int(key))
    audits_of(spooled(research()))
    assert "ValueError" in caplog.text
    assert key not in caplog.text


def test_each_run_of_a_trace_gets_its_own_decision_beneath_its_agent(spooled):
    first, second, (*_, request) = research(RIGHT), research(WRONG), research()
    request.name = "POST /research"
    del request.attributes[:]
    for span in (*first, *second):
        span.trace_id, span.parent_span_id = request.trace_id, span.parent_span_id or request.span_id
    audits = audits_of(spooled([*first, *second, request]))
    decisions = {span.parent_span_id: attributes_of(span)["drift.decision"] for span in audits}
    assert decisions == {first[-1].span_id: "pass", second[-1].span_id: "block"}


def test_an_audit_that_takes_too_long_is_cut_off(spooled):
    worker = Worker(RUBRIC)
    with pytest.raises(WorkerLost, match="took more than 0 seconds"):
        worker.audit(spooled(research()), 0)
    worker.stop()


def outcome_of(spans, folder):
    with closing(Spool(folder / "spool.db", RUBRIC.limits)) as spool:
        spool.add(spans)
        return verdict.Verdicts(RUBRIC).on(spool.take())


@pytest.mark.parametrize("spans", [logs.langfuse_spans, logs.vercel_spans, logs.adk_spans])
@pytest.mark.parametrize(("answer", "decision"), [(samples.RIGHT, "pass"), (samples.WRONG, "block")])
def test_vendors_own_attributes_are_read(tmp_path, spans, answer, decision):
    assert outcome_of(spans(answer), tmp_path).decisions == (decision,)


def test_an_unknown_convention_is_logged_once(tmp_path, caplog):
    for _ in range(2):
        assert not outcome_of([samples.span(1, 0, 1, 2, {"acme.prompt": "Hi"}, service="shop")], tmp_path).decisions
    (message,) = caplog.messages
    assert "'shop'" in message and "begin with: acme" in message


@pytest.mark.parametrize("keep_content", [False, True])
def test_reports_are_saved_with_their_content_only_on_request(spooled, tmp_path, keep_content):
    verdict.Verdicts(replace(RUBRIC, out=tmp_path / "out", keep_content=keep_content)).on(spooled(research(WRONG)))
    (found,) = readers.read([tmp_path / "out"])
    assert (found.report.decision, bool(found.run.steps)) == ("block", keep_content)
