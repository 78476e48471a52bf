"""Export over real OTLP sockets."""

import pytest
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF

import drift_otel as drift
from drift_otel.export.content import CUT
from tests.export.receiver import PRELUDE, listening, python
from tests.live.support import PAGE, PATIENCE, QUESTION, RIGHT, WRONG, answering, search

PROTOCOLS = pytest.mark.parametrize("protocol", ["grpc", "http/protobuf"])

AWKWARD = r"""
drift.configure("rules", content="full")

@drift.agent(name="main\ud800")
def main(question):
    with drift.objective("Size \udfff up"):
        drift.tool(lambda query: PAGE + " \ud83d" + "\U0001f30a" * 60_000, name="search\ud800")("\udc00")
    for number in range(30):
        drift.tool(lambda: " " * 150_000, name="dump")()
    return WRONG + " \ud800"

from concurrent.futures import ThreadPoolExecutor
list(ThreadPoolExecutor(2).map(lambda run: run(QUESTION + "\ud800"), [main, answering(RIGHT)]))
"""


@PROTOCOLS
def test_our_own_exporter_delivers_at_exit_whatever_the_text(protocol):
    with listening(protocol) as receiver:
        done = python("-c", PRELUDE + AWKWARD, **receiver.variables)
    assert done.stderr == ""
    assert sorted(receiver.having("drift.decision")) == ["block", "pass"]
    results = receiver.having("gen_ai.tool.call.result")
    assert len(results) == 32 and any(result.endswith(f"🌊{CUT}") for result in results)
    assert max(batch.ByteSize() for batch in receiver.batches) < 4 * 2**20
    assert len({span.span_id for span in receiver.spans}) == len(receiver.spans)


AT_ONCE = """
import threading
from concurrent.futures import ThreadPoolExecutor
from drift_otel.export import providers

drift.configure("rules")
together = threading.Barrier(8)

def run(_):
    together.wait()
    answering(RIGHT)(QUESTION)

list(ThreadPoolExecutor(8).map(run, range(8)))
print(len(providers._own))
"""


def test_first_runs_that_start_at_once_share_one_provider_and_lose_no_trace():
    with listening("http/protobuf") as receiver:
        done = python("-c", PRELUDE + AT_ONCE, **receiver.variables)
    assert done.stdout.split() == ["1"]
    assert receiver.having("drift.decision") == ["pass"] * 8


def test_metrics_are_exported_when_asked_for():
    program = PRELUDE + "drift.configure('rules'); answering(RIGHT)(QUESTION)"
    with listening("http/protobuf") as receiver:
        python("-c", program, **receiver.variables, OTEL_METRICS_EXPORTER="otlp")
    assert b"drift.decisions" in receiver.metrics[0]


@pytest.mark.parametrize(("protocol", "state"), [("grpc", "down"), ("http/protobuf", "silent")])
def test_a_collector_that_is_down_or_silent_holds_up_neither_the_agent_nor_its_exit(protocol, state):
    """The exporter alone would wait for ten minutes, and the process is given one."""
    program = PRELUDE + "drift.configure('rules', on_report=lambda report: print(report.decision))\n"
    program += "for answer in (RIGHT, WRONG): answering(answer)(QUESTION)"
    patient = {"OTEL_EXPORTER_OTLP_TIMEOUT": "600", "OTEL_BSP_SCHEDULE_DELAY": "1"}
    with listening(protocol) as receiver:
        receiver.answer.clear()
        if state == "silent":
            done = python("-c", program, **receiver.variables, **patient)
    if state == "down":
        done = python("-c", program, **receiver.variables, **patient)
    assert done.stdout.split() == ["pass", "block"]


@pytest.fixture
def hosted(seen, monkeypatch):
    """The host's own provider, with the SDK's default batches, exporting over gRPC. Gives what has arrived."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with listening("grpc") as receiver:
        provider = TracerProvider(shutdown_on_exit=False)
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(receiver.address), schedule_delay_millis=1e6))
        drift.configure(tracer_provider=provider, content="full")
        yield lambda: drift.flush(PATIENCE) and provider.force_flush() and receiver
        provider.shutdown()


def test_a_ten_megabyte_result_is_cut_in_the_span_and_audited_whole(seen, hosted):
    drift.agent(lambda question: drift.tool(lambda: " " * 10_000_000 + PAGE, name="dump")() and RIGHT)(QUESTION)
    assert seen.decision == "pass"
    [result] = hosted().having("gen_ai.tool.call.result")
    assert result.endswith(CUT) and PAGE not in result


def test_a_full_batch_of_large_spans_fits_grpc(hosted):
    text = "海" * 20_000
    fetch, ask = drift.tool(lambda query: text, name="fetch"), drift.llm(lambda prompt: text)
    for _ in range(300):
        fetch(text)
        ask(text)
    receiver = hosted()
    assert len(receiver.spans) == 600
    assert max(len(batch.resource_spans[0].scope_spans[0].spans) for batch in receiver.batches) == 512


def test_hundreds_of_claims_evict_no_attribute(seen, hosted):
    answering(" ".join(f"Farm Number{n} grew {1000 + 7 * n} tonnes of kelp." for n in range(300)))(QUESTION)
    receiver = hosted()
    assert len(seen.reports[0].claims) > 128
    assert receiver.having("drift.decision") == ["block"]
    assert not any(s.dropped_attributes_count + s.dropped_events_count + s.dropped_links_count for s in receiver.spans)


@pytest.mark.parametrize("content", ["none", "findings", "full"])
def test_a_key_reaches_no_span_report_or_log(seen, hosted, caplog, content):
    drift.configure(content=content)
    keys = [f"sk-{'Ab3' * 12}", "correct horse", "9f8e7d6c5b4a39281706f5e4", "hunter2hunter2", "Zz9Yy8Xx7Ww6Vv5Uu4Tt3"]

    class Settings:
        def __init__(self):
            self.password = keys[1]

    @drift.tool
    def fetch(url, key, settings):
        raise OSError(f"401 for {url}: invalid token {keys[4]}")

    @drift.agent
    def main(question, settings):
        with pytest.raises(OSError, match=keys[4]):
            fetch(f"https://ada:{keys[3]}@example.org/?api_key={keys[2]}", keys[0], settings)
        drift.tool(lambda: settings, name="settings")()
        drift.evidence(PAGE, source=f"https://example.org/?token={keys[2]}")
        drift.llm(lambda messages: f"I used {keys[0]}.")([{"role": "system", "content": f"Use {keys[0]}."}])
        return f"{WRONG} The server accepted {keys[0]} in 2025."

    main(f"{QUESTION} My key is {keys[0]}", Settings())
    sent = b"".join(batch.SerializeToString() for batch in hosted().batches).decode(errors="ignore")
    everything = sent + seen.reports[0].model_dump_json() + str(seen.reports[0]) + caplog.text
    assert "drift.decision" in sent
    assert [key for key in keys if key in everything] == []


@pytest.mark.parametrize(
    "provider", [TracerProvider(ALWAYS_OFF, shutdown_on_exit=False), None], ids=["unsampled", "none"]
)
def test_the_verdict_does_not_depend_on_tracing(seen, provider):
    main = drift.agent(lambda question: answering(WRONG)(question) and search(question) and WRONG)
    main(QUESTION)
    drift.configure(tracer_provider=provider)
    main(QUESTION)
    traced, untraced = ([(c.text, c.support, c.used_by) for c in report.claims] for report in seen.reports)
    assert traced == untraced
    assert [report.decision for report in seen.reports] == ["block", "block"]
