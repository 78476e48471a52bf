import asyncio
from contextlib import asynccontextmanager, closing

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from drift_otel.errors import InputError
from drift_otel.serve.limits import Limits
from drift_otel.serve.sender import Sender, traces_url
from drift_otel.serve.spool import Spool
from e2e.programs import eventually, free_address
from e2e.traces import as_protobuf, research


@pytest.fixture
def spool(tmp_path):
    with closing(Spool(tmp_path / "spool.db", Limits())) as opened:
        yield opened


def add_verdict(spool):
    span = research()[-1]
    spool.finish(span.trace_id.hex(), as_protobuf([span]))
    return span.trace_id


@asynccontextmanager
async def sending(spool, url):
    sender = Sender(spool, traces_url(url))
    task = asyncio.create_task(sender.run(asyncio.Event()))
    yield sender
    assert task.cancel()
    await asyncio.wait([task])


async def until(condition):
    await asyncio.to_thread(eventually, condition)


@pytest.mark.parametrize("status", [429, 502, 503, 504, 500, 401, 404, 307])
async def test_a_verdict_waits_until_the_backend_takes_it(spool, backend, status):
    trace_id = add_verdict(spool)
    backend.status = lambda body: status
    async with sending(spool, backend.url) as sender:
        await until(lambda: sender.failure)
        assert sender.failure == f"the backend answers {status}"
        assert spool.state()["unsent_verdicts"] == 1
        backend.status = lambda body: 200
        await until(lambda: not sender.failure)
    assert len(backend.spans[trace_id]) == 1
    assert spool.state()["bytes"] == 0


async def test_a_backend_that_is_down_loses_nothing(spool):
    add_verdict(spool)
    async with sending(spool, f"http://user:hunter2@{free_address()}") as sender:
        await until(lambda: sender.failure)
    assert sender.failure.startswith("no connection to 127.0.0.1:")
    assert "hunter2" not in sender.failure
    assert spool.state()["unsent_verdicts"] == 1


async def test_a_web_page_is_no_receipt(spool, backend):
    """Jaeger's UI answers 200 to any path, and its port is the one that people know."""
    add_verdict(spool)
    backend.reply = ("text/html; charset=utf-8", b"<!doctype html>")
    async with sending(spool, backend.url) as sender:
        await until(lambda: sender.failure)
    assert "not an OTLP receiver" in sender.failure
    assert spool.state()["unsent_verdicts"] == 1


@pytest.mark.parametrize("status", [400, 413])
async def test_a_refused_verdict_holds_up_no_other_and_is_kept_for_the_next_start(tmp_path, backend, status):
    with closing(Spool(tmp_path / "spool.db", Limits())) as spool:
        first, refused, last = (add_verdict(spool) for _ in range(3))
        backend.status = lambda body: status if refused in body else 200
        async with sending(spool, backend.url):
            await until(lambda: not spool.unsent(1))
        assert set(backend.spans) == {first, last}
        assert spool.state()["refused_verdicts"] == 1
    with closing(Spool(tmp_path / "spool.db", Limits())) as spool:
        assert [refused in body for body in spool.unsent(10**6).values()] == [True]


async def test_spans_that_the_backend_drops_are_logged(spool, backend, caplog):
    add_verdict(spool)
    response = ExportTraceServiceResponse(partial_success={"rejected_spans": 1, "error_message": "too old"})
    backend.reply = ("application/x-protobuf", response.SerializeToString())
    async with sending(spool, backend.url):
        await until(lambda: not spool.unsent(1))
    assert "dropped 1 verdict spans: 'too old'" in caplog.text


async def test_the_standard_header_variable_is_sent(spool, backend, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Bearer%20abc,x-team=kelp")
    add_verdict(spool)
    async with sending(spool, backend.url):
        await until(lambda: backend.requests)
    _, headers, _ = backend.requests[0]
    assert (headers["authorization"], headers["x-team"]) == ("Bearer abc", "kelp")


@pytest.mark.parametrize("ending", ["", "/", "/v1/traces", "/v1/traces/", " "])
@pytest.mark.parametrize("base", ["http://127.0.0.1:4318", "https://localhost/otlp"])
def test_the_export_address_may_be_the_base_or_the_full_path(base, ending):
    assert traces_url(base + ending) == f"{base}/v1/traces"


@pytest.mark.parametrize("given", ["localhost:4318", "grpc://localhost:4317", "http://", "http://localhost:x", ""])
def test_other_export_addresses_are_refused(given):
    with pytest.raises(InputError, match="OTLP/HTTP address"):
        traces_url(given)
