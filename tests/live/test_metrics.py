"""What an operator watches: the queue, waiting time, lost audits and tokens, by agent."""

import pytest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader

import drift_otel as drift
from tests.live.support import PATIENCE, QUESTION, RIGHT, WRONG, RulesJudge, answering


@pytest.fixture
def read(seen):
    reader = InMemoryMetricReader()
    drift.configure(meter_provider=MeterProvider([reader], shutdown_on_exit=False))

    def read(name, *labels):
        """A counter's values, or how many a histogram has had, by the agent and those labels."""
        data = reader.get_metrics_data()
        metrics = data.resource_metrics[0].scope_metrics[0].metrics if data else []
        points = [point for metric in metrics if metric.name == name for point in metric.data.data_points]
        keys = ("gen_ai.agent.name", *labels)
        return {
            " ".join(p.attributes[key] for key in keys): p.value if hasattr(p, "value") else p.count for p in points
        }

    return read


def lost(read):
    return {labels: count for labels, count in read("drift.audits.lost", "drift.cause").items() if count}


def test_losses_are_exported_as_zero_before_the_first_so_that_it_shows_as_an_increase(read):
    answering(RIGHT)(QUESTION)
    assert read("drift.audits.lost", "drift.cause") == {"main shed": 0, "main refused": 0, "main timeout": 0}


def test_the_queue_rises_and_falls_and_shed_audits_are_counted(read, held):
    drift.configure(backlog=3)
    for name in ("a", "a", "b", "b"):
        answering(RIGHT, name=name, wait=False)(QUESTION)
    assert read("drift.audits.queued") == {"a": 2, "b": 1}
    held.go.set()
    assert drift.flush(PATIENCE)
    assert read("drift.audits.queued") == {"a": 0, "b": 0}
    assert lost(read) == {"b shed": 1}
    assert (read("drift.audit.wait"), read("drift.caller.delay")) == ({"a": 2, "b": 1}, {})


def test_an_audit_that_times_out_is_counted_once(read, held):
    drift.configure(timeout=0.01)
    answering(RIGHT)(QUESTION)
    held.go.set()
    assert drift.flush(PATIENCE)
    assert lost(read) == {"main timeout": 1}
    assert (read("drift.caller.delay"), read("drift.audits.queued")) == ({"main": 1}, {"main": 0})


def test_decisions_say_what_the_gate_did_or_would_have_done(read):
    for mode, answer in (("shadow", WRONG), ("enforce", WRONG), ("enforce", RIGHT), ("off", WRONG)):
        with drift.options(mode=mode):
            answering(answer, gate="block", on_block=str)(QUESTION)
    assert drift.flush(PATIENCE)
    expected = {"main shadow withheld": 1, "main enforce withheld": 1, "main enforce released": 1}
    assert read("drift.decisions", "drift.mode", "drift.action") == expected
    assert sum(read("drift.faults", "drift.mode", "drift.fault").values()) == 2
    assert lost(read) == {}


@pytest.mark.parametrize("mode", ["enforce", "shadow"])
def test_a_caller_that_hangs_up_is_not_counted_as_withheld(read, seen, mode):
    @drift.agent(gate="block", release="sentence")
    def main(question):
        drift.evidence(f"{RIGHT} Most of it was dried.")
        while True:
            yield f"{RIGHT} Most of it was dried. "

    drift.configure(mode=mode)
    stream = main(QUESTION)
    next(stream)
    stream.close()
    assert (seen.decision, seen.reports[-1].would_have) == ("unchecked", None)
    assert read("drift.decisions", "drift.action") == {"main no_answer": 1}


def test_a_remote_report_chooses_no_label(read, seen):
    answering(RIGHT)(QUESTION)
    report = seen.reports[-1].model_copy(update={"judge": "any text"})
    drift.agent(lambda question: drift.handoff(RIGHT, report=report), name="lead")(QUESTION)
    assert drift.flush(PATIENCE)
    assert read("drift.decisions", "drift.judge") == {"main rules": 1, "lead rules": 1, "lead remote": 1}


def test_each_token_is_counted_once_under_the_outermost_agent(read, seen):
    class Spending(RulesJudge):
        def review(self, case, step):
            case.tokens += 100
            return super().review(case, step)

    drift.configure(Spending())
    drift.agent(lambda question: answering(RIGHT)(question), name="top")(QUESTION)
    assert read("drift.judge.tokens") == {"top": 200} and seen.reports[0].tokens == 200
