import asyncio
import ssl
from contextlib import asynccontextmanager, closing

import pytest
import trustme
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from drift_otel.errors import InputError
from drift_otel.serve.limits import Limits
from drift_otel.serve.sender import Sender, traces_url
from drift_otel.serve.spool import Spool
from e2e.backend import Backend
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


@pytest.mark.parametrize("prefix", ["OTEL_EXPORTER_OTLP_", "OTEL_EXPORTER_OTLP_TRACES_"])
async def test_the_exporters_certificates_are_used(spool, tmp_path, monkeypatch, prefix):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED

    class Secure(Backend):
        def get_request(self):
            connection, address = super().get_request()
            return context.wrap_socket(connection, server_side=True), address

    trace_id, client = add_verdict(spool), authority.issue_cert("auditor.example")
    files = {"CERTIFICATE": authority.cert_pem, "CLIENT_CERTIFICATE": client.cert_chain_pems[0]}
    with Secure() as backend:
        url = backend.url.replace("http:", "https:")
        async with sending(spool, url) as sender:
            await until(lambda: "OTEL_EXPORTER_OTLP_CERTIFICATE" in sender.failure)
        for name, content in (files | {"CLIENT_KEY": client.private_key_pem}).items():
            content.write_to_path(tmp_path / name)
            monkeypatch.setenv(prefix + name, str(tmp_path / name))
        async with sending(spool, url):
            await until(lambda: backend.spans.get(trace_id))


def test_a_certificate_that_cannot_be_read_is_named(spool, tmp_path, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_CERTIFICATE", str(tmp_path / "absent.pem"))
    with pytest.raises(InputError, match=r"OTEL_EXPORTER_OTLP_CERTIFICATE names .*absent.pem"):
        Sender(spool, "https://127.0.0.1/v1/traces")


@pytest.mark.parametrize("exempt", ["", "127.0.0.1"])
async def test_the_proxy_variables_are_used(spool, backend, monkeypatch, exempt):
    add_verdict(spool)
    with Backend() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", exempt)
        async with sending(spool, backend.url):
            await until(lambda: not spool.state()["unsent_verdicts"])
    paths = [[path for path, *_ in server.requests] for server in (proxy, backend)]
    assert paths == ([[], ["/v1/traces"]] if exempt else [[f"{backend.url}/v1/traces"], []])
