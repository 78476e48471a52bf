"""Real OTLP sockets on loopback, and a way to run an agent in a process that exports to them."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

import grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc

from tests import loopback
from tests.live.support import PATIENCE

PRELUDE = "import drift_otel as drift\nfrom tests.live.support import *\n"


@dataclass
class Receiver:
    protocol: str
    address: str = ""
    batches: list = field(default_factory=list)
    metrics: list = field(default_factory=list)
    answer: threading.Event = field(default_factory=threading.Event)

    @property
    def variables(self):
        return {"OTEL_EXPORTER_OTLP_ENDPOINT": self.address, "OTEL_EXPORTER_OTLP_PROTOCOL": self.protocol}

    @property
    def spans(self):
        scopes = [
            scope for batch in self.batches for resource in batch.resource_spans for scope in resource.scope_spans
        ]
        return [span for scope in scopes for span in scope.spans]

    def having(self, name):
        return [found[name] for span in self.spans if name in (found := attributes(span))]

    def take(self, batch):
        self.answer.wait(PATIENCE * 2)
        self.batches.append(batch)
        return trace_service_pb2.ExportTraceServiceResponse()


def attributes(span):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in span.attributes}


@contextmanager
def listening(protocol):
    receiver = Receiver(protocol)
    receiver.answer.set()
    with (_grpc if protocol == "grpc" else _http)(receiver) as port:
        receiver.address = f"http://127.0.0.1:{port}"
        try:
            yield receiver
        finally:
            receiver.answer.set()


@contextmanager
def _grpc(receiver):
    """With gRPC's default limit of 4 MiB a message."""

    class Service(trace_service_pb2_grpc.TraceServiceServicer):
        def Export(self, request, context):
            return receiver.take(request)

    server = grpc.server(ThreadPoolExecutor(2))
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(Service(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield port
    finally:
        server.stop(None)


@contextmanager
def _http(receiver):
    class Handler(loopback.QuietHandler):
        def do_POST(self):
            body = self.body()
            if self.path == "/v1/metrics":
                receiver.metrics.append(body)
            else:
                receiver.take(trace_service_pb2.ExportTraceServiceRequest.FromString(body))
            self.send_response(200)
            self.send_header("Content-Length", "0")
            self.end_headers()

    with loopback.Server(Handler) as server:
        server.handle_error = lambda *args: None  # A client that gave up is no fault of the test's.
        yield server.server_port


def python(*arguments, check=True, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}
    environment = {**inherited, "no_proxy": "127.0.0.1", "PYTHONIOENCODING": "utf-8", **variables}
    done = subprocess.run(
        [sys.executable, *arguments], env=environment, capture_output=True, encoding="utf-8", timeout=PATIENCE
    )
    assert not check or done.returncode == 0, done.stderr
    return done
