"""A child audits and exits like a fresh process, whatever the parent was doing."""

import pytest

from tests.export.receiver import listening
from tests.hosts import child

WORLD = """
import threading, time
import drift_otel as drift
from tests.live.support import *

def check():
    for answer in (RIGHT, WRONG):
        answering(answer, on_report=lambda report: print(report.decision))(QUESTION)
"""


def test_a_child_forked_after_the_model_is_loaded():
    assert (
        child.run(child.FORK, WORLD, "drift.configure('local'); in_child(int); in_child(check); check()")
        == [
            "pass",
            "block",
        ]
        * 2
    )


def test_a_child_gets_its_own_connections_to_an_llm_judge():
    program = """
        from drift_otel.judges.llm import LLMJudge

        judge = LLMJudge("any")
        parents = judge.model()
        in_child(lambda: print(judge.model() is parents))
        print(judge.model() is parents)
    """
    settings = {"OPENAI_API_KEY": "none", "OPENAI_BASE_URL": "http://127.0.0.1:9"}
    assert child.run(child.FORK, WORLD, program, env=settings) == ["False", "True"]


def test_a_child_forked_while_an_audit_imports(tmp_path):
    (tmp_path / "slow.py").write_text("import __main__, time\n__main__.importing.set()\ntime.sleep(1)\nWHOLE = True\n")
    program = f"""
        sys.path.append({str(tmp_path)!r})
        importing = threading.Event()

        class Importing(RulesJudge):
            def grade(self, case, entries):
                from slow import WHOLE
                return super().grade(case, entries)

        drift.configure(Importing())
        answering(RIGHT, wait=False)(QUESTION)
        importing.wait()
        in_child(check)
    """
    assert child.run(child.FORK, WORLD, program) == ["pass", "block"]


@pytest.mark.parametrize("inside_a_run", [False, True])
def test_a_child_forked_while_an_audit_holds_its_locks(inside_a_run):
    program = f"""
        from functools import cached_property
        from drift_otel.judges import rules
        from drift_otel.live.recorder import current_agent

        parent, reached, go = os.getpid(), threading.Event(), threading.Event()

        class Cached:
            @cached_property
            def value(self):
                if os.getpid() == parent and not go.is_set():
                    with recording.lock:
                        reached.set()
                        go.wait()

        class Holding(RulesJudge):
            def grade(self, case, entries):
                Cached().value
                return super().grade(case, entries)

        @drift.agent
        def main(question):
            global recording
            recording = current_agent().recording
            answering(RIGHT)(question)
            reached.wait()
            if {inside_a_run}:
                in_child(lambda: print(*(drift.checkpoint(text).decision for text in (RIGHT, WRONG)), sep="\\n"))
            else:
                in_child(lambda: contextvars.Context().run(check))
            go.set()

        import contextvars
        rules.Cached = Cached
        drift.configure(Holding())
        main(QUESTION)
    """
    assert child.run(child.FORK, WORLD, program) == ["pass", "block"]


def test_children_forked_at_any_moment_of_a_busy_parent():
    program = """
        from opentelemetry.sdk.metrics import MeterProvider
        from opentelemetry.sdk.metrics.export import InMemoryMetricReader
        from opentelemetry.sdk.trace import TracerProvider

        meters = MeterProvider([InMemoryMetricReader()])
        drift.configure("rules", tracer_provider=TracerProvider(), meter_provider=meters)
        stop = threading.Event()

        def busy():
            while not stop.is_set():
                drift.agent(lambda question: answering(WRONG)(question))(QUESTION)

        (thread := threading.Thread(target=busy)).start()
        for number in range(12):
            time.sleep(number / 500)
            in_child(check)
        stop.set()
    """
    assert child.run(child.FORK, WORLD, program) == ["pass", "block"] * 12


def test_a_fork_does_not_wait_for_a_program_that_runs_inside_an_import(tmp_path):
    (tmp_path / "service.py").write_text("from __main__ import main\nmain('Go.')\n")
    program = f"""
        from concurrent.futures import ThreadPoolExecutor
        from drift_otel import forks

        sys.path.append({str(tmp_path)!r})
        drift.configure("rules")
        main = drift.agent(lambda question: print(ThreadPoolExecutor().submit(forks._another_thread_is_busy).result()))
        import service
    """
    assert child.run(child.FORK, WORLD, program) == ["False"]


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
def test_a_child_exports_its_own_run_and_not_the_parents_again(protocol):
    program = """
        drift.configure("rules")
        answering(RIGHT)(QUESTION)
        drift.flush()
        answering(RIGHT)(QUESTION)
        in_child(lambda: answering(WRONG)(QUESTION))
    """
    with listening(protocol) as receiver:
        settings = {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.address, "OTEL_EXPORTER_OTLP_PROTOCOL": protocol}
        child.run(child.FORK, WORLD, program, env=settings)
    assert sorted(receiver.having("drift.decision")) == ["block", "pass", "pass"]


def test_exit_waits_for_native_code_after_the_hosts_own_handlers():
    early = "import atexit; atexit.register(lambda: (check(), go.set(), inside.wait()))"
    program = """
        from drift_otel import forks

        def native():
            go.wait()
            with forks.postponed():
                inside.set()
                time.sleep(0.5)
                print("returned")

        drift.configure("rules")
        go, inside = threading.Event(), threading.Event()
        threading.Thread(target=native, daemon=True).start()
        answering(RIGHT)(QUESTION)
    """
    assert child.run(early, WORLD, program) == ["pass", "block", "returned"]
