"""What senders see of a running auditor, over HTTP and gRPC."""

import gzip
import json
import socket

import grpc
import pytest
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from drift_otel.serve import decode
from drift_otel.serve.limits import MIB
from e2e.programs import Auditor, eventually, http
from e2e.traces import WRONG, as_json, as_protobuf, research

JSON = {"Content-Type": "application/json"}
GZIP = {"Content-Encoding": "gzip"}


def call(auditor, body, **options):
    with grpc.insecure_channel(auditor.address, [("grpc.enable_http_proxy", 0)]) as channel:
        export = channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")
        return ExportTraceServiceResponse.FromString(export(body, timeout=120, **options))


def refusal_of(auditor, body, **options):
    with pytest.raises(grpc.RpcError) as refused:
        call(auditor, body, **options)
    return refused.value


def cause_of(reply):
    is_json = reply.headers.get_content_type() == "application/json"
    return json.loads(reply.body)["message"] if is_json else Status.FromString(reply.body).message


def json_span(**fields):
    span = {"traceId": "a" * 32, "spanId": "b" * 16, **fields}
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}).encode()


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize(
    ("encode", "content_type", "success"),
    [(as_protobuf, "application/x-protobuf", b""), (as_json, "application/json; charset=utf-8", b"{}")],
)
def test_http_takes_each_encoding_and_answers_in_it(auditor, shared_backend, encode, content_type, success, zipped):
    spans = research(WRONG)
    body, headers = (gzip.compress(encode(spans)), GZIP) if zipped else (encode(spans), {})
    reply = auditor.send(body, {"Content-Type": content_type, **headers})
    assert (reply.status, reply.headers["Content-Type"], reply.body) == (200, content_type, success)
    assert shared_backend.decision_on(spans) == "block"


@pytest.mark.parametrize("compression", [grpc.Compression.NoCompression, grpc.Compression.Gzip])
def test_grpc_shares_the_port(auditor, shared_backend, compression):
    spans = research(WRONG)
    assert not call(auditor, as_protobuf(spans), compression=compression).HasField("partial_success")
    assert shared_backend.decision_on(spans) == "block"


def test_grpc_takes_more_than_its_usual_4_mib(auditor, shared_backend):
    spans = research()
    spans[0].attributes.add(key="screenshot").value.bytes_value = bytes(5 * MIB)
    call(auditor, as_protobuf(spans))
    assert shared_backend.decision_on(spans) == "pass"


def test_protobuf_and_json_give_the_same_spans():
    spans = research()
    spans[0].status.code, spans[0].dropped_attributes_count = 2, 3
    values = spans[0].events.add(name="event").attributes
    values.add(key="bytes").value.bytes_value = b"\xff"
    values.add(key="none")
    listed = values.add(key="map").value.kvlist_value.values.add(key="list").value.array_value.values
    for value in [{"int_value": -(2**63)}, {"double_value": 0.5}, {"bool_value": True}, {"string_value": "海带"}]:
        listed.add(**value)
    assert decode.from_protobuf(as_protobuf(spans), 10) == decode.from_json(as_json(spans), 10)


@pytest.mark.parametrize(("body", "headers"), [(b"", {}), (b"{}", JSON), (b"\xef\xbb\xbf{}\r\n", JSON)])
def test_an_empty_request_succeeds(auditor, body, headers):
    assert auditor.send(body, headers).status == 200


REFUSALS = [
    (b"\xff\xff\xff", {}, 400, "not a protobuf"),
    (as_protobuf([Span(trace_id=b"short", span_id=b"12345678")]), {}, 400, "trace_id must be 16 bytes"),
    (as_protobuf([Span(trace_id=b"1" * 16, span_id=bytes(8))]), {}, 400, "span_id must be 8 bytes, not all zero"),
    (b'{"resourceSpans": [', JSON, 400, "not JSON: Expecting value: line 1 column 20"),
    (b'{"a": "\xff"}', JSON, 400, "can't decode byte 0xff"),
    (b"[" * 1_000_000, JSON, 400, "nested too deeply"),
    (b"[]", JSON, 400, "must be an object"),
    (b'{"resourceSpans": 3}', JSON, 400, '"resourceSpans" must be a list'),
    (json_span(traceId="not hex!"), JSON, 400, '"traceId" must be 32 hex digits'),
    (json_span(startTimeUnixNano="-1"), JSON, 400, "span 1 cannot be read: a time"),
    (json_span(attributes=[{"key": "k", "value": 3}]), JSON, 400, "span 1 cannot be read"),
    (b"plain", GZIP, 400, "not valid gzip"),
    (gzip.compress(b"{}")[:-6], JSON | GZIP, 400, "not valid gzip"),
    (gzip.compress(bytes(MIB)) * 2000, GZIP, 413, "32 MiB once unzipped"),
    (as_protobuf([Span()] * 100_001), {}, 413, "100,001 spans, and the limit is 100,000"),
    (b"{}", {"Content-Type": "text/plain"}, 415, "Content-Type must be"),
    (b"{}", JSON | {"Content-Encoding": "br"}, 415, "Content-Encoding must be gzip"),
]


@pytest.mark.parametrize(("body", "headers", "status", "cause"), REFUSALS, ids=[row[-1] for row in REFUSALS])
def test_a_refusal_names_its_cause(auditor, body, headers, status, cause):
    reply = auditor.send(body, headers)
    assert reply.status == status
    assert cause in cause_of(reply)
    assert "Traceback" not in auditor.log.read_text()


def test_a_body_over_the_limit_is_refused_before_it_is_sent(auditor):
    reply = auditor.send(b"", {"Content-Length": str(32 * MIB + 1)})
    assert (reply.status, cause_of(reply)) == (413, "the body is over the limit of 32 MiB")


def test_a_chunked_body_is_held_to_the_limit_too(auditor):
    assert auditor.send(iter([bytes(MIB)] * 33)).status == 413


def test_other_signals_are_pointed_to_the_right_route(auditor):
    reply = http(f"{auditor.url}/v1/metrics", b"")
    assert (reply.status, cause_of(reply)) == (404, "an auditor takes traces only, at /v1/traces")


def test_grpc_refusals_are_ones_that_senders_do_not_retry(auditor):
    malformed = refusal_of(auditor, b"\xff\xff\xff")
    assert malformed.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert "not a protobuf" in malformed.details()
    for compression in (grpc.Compression.NoCompression, grpc.Compression.Gzip):
        too_large = refusal_of(auditor, bytes(33 * MIB), compression=compression)
        assert too_large.code() == grpc.StatusCode.RESOURCE_EXHAUSTED


def test_one_senders_bad_span_does_not_cost_the_others_theirs(auditor, shared_backend):
    spans = research()
    partial = call(auditor, as_protobuf([Span(name="no ids"), *spans])).partial_success
    assert partial.rejected_spans == 1
    assert partial.error_message.startswith("span 1 cannot be read: trace_id")
    assert shared_backend.decision_on(spans) == "pass"


def test_connections_that_break_off_do_no_harm(auditor):
    host, port = auditor.address.split(":")
    head = b"POST /v1/traces HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\nContent-Length: 9\r\n\r\n{"
    for opening in [b"", b"PR", b"PRI * HTTP/2.0\r\n", *[head] * 8]:
        with socket.create_connection((host, int(port))) as connection:
            connection.sendall(opening)
    assert auditor.send(b"").status == 200
    assert "Traceback" not in auditor.log.read_text()


def test_the_token_guards_both_protocols_but_not_the_health_route(tmp_path, backend):
    body = as_protobuf(research()[:1])
    with Auditor(tmp_path, backend.url, env={"DRIFT_SERVE_TOKEN": "s3same\n"}) as auditor:
        for wrong in ["", "Bearer", "Bearer s3sam", "Basic s3same", "s3same"]:
            assert auditor.send(body, {"Authorization": wrong}).status == 401
            refusal = refusal_of(auditor, body, metadata=[("authorization", wrong)])
            assert refusal.code() == grpc.StatusCode.UNAUTHENTICATED
        assert auditor.send(body, {"Authorization": "Bearer sésame"}).status == 401
        assert auditor.send(body).headers["WWW-Authenticate"] == "Bearer"
        assert auditor.health()["spans"]["accepted"] == 0

        assert auditor.send(body, {"Authorization": "Bearer s3same"}).status == 200
        call(auditor, body, metadata=[("authorization", "bearer s3same")])
        assert (auditor.health()["spans"]["accepted"], auditor.health()["spans"]["duplicate"]) == (1, 1)
    assert "s3same" not in auditor.log.read_text()


def test_a_full_auditor_asks_for_a_retry_and_then_takes_it(tmp_path, backend):
    large, waiting = research(), research()
    large[0].attributes.add(key="padding").value.string_value = "x" * (MIB * 9 // 10)
    with Auditor(tmp_path, backend.url, "--spool-size", "1", "--quiet-period", "0") as auditor:
        assert auditor.send(as_protobuf(large[:-1])).status == 200
        reply = auditor.send(as_protobuf(waiting))
        assert (reply.status, reply.headers["Retry-After"], cause_of(reply)) == (503, "1", "the spool is full")
        refusal = refusal_of(auditor, as_protobuf(waiting))
        retry = RetryInfo()
        assert Status.FromString(dict(refusal.trailing_metadata())["grpc-status-details-bin"]).details[0].Unpack(retry)
        assert (refusal.code(), retry.retry_delay.seconds) == (grpc.StatusCode.UNAVAILABLE, 1)
        assert auditor.health()["problems"] == ["the spool is full"]

        assert auditor.send(as_protobuf(large[-1:])).status == 200
        eventually(lambda: auditor.send(as_protobuf(waiting)).status == 200)
        assert backend.decision_on(large) == backend.decision_on(waiting) == "pass"
