"""What release 0a23256 stored still opens whole, and its routes still answer."""

import gzip
import json
import shutil
from pathlib import Path

import grpc
from click.testing import CliRunner

import drift_otel as drift
from drift_otel.cli import main
from drift_otel.judges.llm.cache import Cache
from e2e.backend import Backend
from e2e.programs import Auditor
from e2e.traces import WRONG, as_json, as_protobuf, research

SAMPLES = Path(__file__).with_name("samples")


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def like(now, released):
    """`now` without the fields that were added since the release."""
    if isinstance(released, dict):
        return {key: like(now[key], value) for key, value in released.items()}
    return [like(*pair) for pair in zip(now, released, strict=True)] if isinstance(released, list) else now


def test_a_report_opens_and_prints():
    stored = (SAMPLES / "report.json").read_text("utf-8")
    report = drift.Report.model_validate_json(stored)
    assert like(report.model_dump(mode="json"), json.loads(stored)) == json.loads(stored)
    assert report.findings[0].support == "conflicting" and "1874" in str(report)


def test_a_trace_gives_the_steps_that_it_gave():
    (run,) = drift.load(SAMPLES / "trace.json")
    assert run.steps == tuple(drift.Step(**step) for step in lines((SAMPLES / "trace-steps.jsonl").read_text("utf-8")))
    assert drift.audit(run, judge="rules").decision == "block"


def test_an_entry_of_the_llm_cache_opens(tmp_path):
    question = {"role": "user", "content": "In what year did the Orlen Lighthouse open?"}
    cache = Cache(shutil.copytree(SAMPLES / "cache", tmp_path / "cache"))
    assert cache.get({"model": "small", "messages": [question]}) == '{"claims": []}'


def test_labelled_files_are_scored_with_the_same_measures(monkeypatch):
    monkeypatch.chdir(SAMPLES)
    done = CliRunner().invoke(main, ["eval", "--judge", "rules", "--json", "runs.jsonl", "claims.jsonl"])
    scores, released = lines(done.stdout), lines(Path("scores.jsonl").read_text("utf-8"))
    assert done.exit_code == 0 and len(scores) == len(released)
    for now, then in zip(scores, released, strict=True):
        assert now.keys() >= then.keys() and now["mistakes"] == []


def test_a_spool_is_drained_and_each_route_answers(tmp_path):
    """It holds one verdict that was not sent, and one trace that was not audited."""
    (tmp_path / "spool.db").write_bytes(gzip.decompress((SAMPLES / "spool.db.gz").read_bytes()))
    options = "--spool", str(tmp_path / "spool.db"), "--quiet-period", "0.1"
    with Backend() as backend, Auditor(tmp_path, backend.url, *options) as auditor:
        auditor.drain()
        assert dict(backend.decisions) == {b"\1" * 16: ["pass"], b"\2" * 16: ["block"]}
        assert auditor.health().keys() >= {"status", "problems", "spool", "spans", "decisions"}

        sent = [research(WRONG) for _ in range(3)]
        auditor.send(as_protobuf(sent[0]), {"Content-Type": "application/x-protobuf"})
        auditor.send(as_json(sent[1]), {"Content-Type": "application/json"})
        with grpc.insecure_channel(auditor.address) as channel:
            channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")(as_protobuf(sent[2]))
        assert [backend.decision_on(spans) for spans in sent] == ["block"] * 3
