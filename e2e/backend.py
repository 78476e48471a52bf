"""An OTLP/HTTP receiver that keeps what an auditor exports, and can be told to refuse it."""

import threading
from collections import defaultdict
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from e2e.programs import eventually
from e2e.traces import attributes_of


class Backend(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.status: Callable[[bytes], int] = lambda body: 200
        self.reply = ("application/x-protobuf", b"")
        self.requests: list[tuple[str, dict[str, str], bytes]] = []
        """The path, headers and body of each request, refused or not."""
        self.spans: dict[bytes, list[Span]] = defaultdict(list)
        self.decisions: dict[bytes, list[str]] = defaultdict(list)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def server_close(self) -> None:
        self.shutdown()
        super().server_close()

    def decision_on(self, spans: list[Span]) -> str:
        """Waits for the decision on the trace of these spans, and checks that there is only one."""
        (decision,) = eventually(lambda: self.decisions.get(spans[0].trace_id))
        return decision

    def keep(self, body: bytes) -> None:
        resources = ExportTraceServiceRequest.FromString(body).resource_spans
        spans = [span for resource in resources for scope in resource.scope_spans for span in scope.spans]
        for span in spans:
            self.spans[span.trace_id].append(span)
        for span in spans:
            if decision := attributes_of(span).get("drift.decision"):
                self.decisions[span.trace_id].append(decision)


class _Handler(BaseHTTPRequestHandler):
    server: Backend

    def do_POST(self) -> None:
        length = int(self.headers["Content-Length"])
        if len(body := self.rfile.read(length)) < length:
            return
        status, (content_type, reply) = self.server.status(body), self.server.reply
        self.server.requests.append((self.path, {key.lower(): value for key, value in self.headers.items()}, body))
        if status == 200 and self.path == "/v1/traces" and not reply:
            self.server.keep(body)
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, format: str, *args: object) -> None:
        pass
