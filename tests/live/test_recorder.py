"""The recorder, driven as a framework's callbacks would: by ids, with no context to go by."""

import threading

import drift_otel as drift
from drift_otel.gate.policy import Gate
from drift_otel.live import recorder
from drift_otel.live.recorder import RECORDER
from tests.live.support import PAGE, QUESTION, RIGHT, WRONG, search


def elsewhere(event, *args, **kwargs):
    thread = threading.Thread(target=event, args=args, kwargs=kwargs)
    thread.start()
    thread.join()


def shape(seen):
    names = {span.context.span_id: span.name for span in seen.spans()}
    tree = sorted((span.name, names[span.parent.span_id] if span.parent else "") for span in seen.spans())
    seen.exporter.clear()
    return tree, [(s.kind, s.agent, s.name, s.input, s.output, s.span) for s in seen.runs[-1].steps], seen.decision


def test_events_with_ids_on_any_thread_give_the_run_that_decorators_give(seen):
    ask = drift.llm(lambda: WRONG, model="tiny")
    researcher = drift.agent(lambda task: search(task) and ask(), name="researcher")
    delegate = drift.tool(lambda: researcher(QUESTION), name="delegate")
    drift.agent(lambda question: delegate(), name="main")(QUESTION)
    decorated = shape(seen)

    elsewhere(RECORDER.start_agent, "main", QUESTION, id=1)
    elsewhere(RECORDER.start_group, 2, parent_id=1)
    elsewhere(RECORDER.start_call, "tool", "delegate", "{}", id=3, parent_id=2)
    elsewhere(RECORDER.start_agent, "researcher", QUESTION, id=4, parent_id=3)
    elsewhere(RECORDER.start_call, "tool", "search", f'{{"query": "{QUESTION}"}}', id=5, parent_id=4)
    elsewhere(RECORDER.end, 5, PAGE)
    elsewhere(RECORDER.start_call, "llm", "tiny", id=6, parent_id=4)
    for ended in (6, 4, 3, 2, 1):
        elsewhere(RECORDER.end, ended, WRONG)
    assert shape(seen) == decorated
    assert seen.decision == "block"


def test_interleaved_runs_keep_their_own_evidence_and_the_gate_decides(seen):
    gate = Gate("block")
    for run in "ab":
        RECORDER.start_agent("main", QUESTION, id=run, gate=gate)
        RECORDER.start_call("tool", "search", id=(run, 1), parent_id=run)
    RECORDER.end(("a", 1), PAGE)
    RECORDER.end(("b", 1), WRONG)
    assert [gate.outcome(RECORDER.end(run, RIGHT).wait(), 1) for run in "ab"] == ["release", "withhold"]


def test_an_unknown_parent_means_the_running_agent_and_an_unknown_end_is_ignored(seen):
    @drift.agent(gate="block")
    def main(question):
        RECORDER.start_call("tool", "search", id="call", parent_id="never started")
        for _ in range(2):
            RECORDER.end("call", PAGE)
        RECORDER.fail("call", OSError())
        return RIGHT

    assert main(QUESTION) == RIGHT
    assert [step.output for step in seen.steps("tool")] == [PAGE]


def test_a_run_that_fails_or_whose_end_never_comes_is_unchecked(seen, monkeypatch):
    monkeypatch.setattr(recorder, "MOST_OPEN", 1)
    RECORDER.start_agent("forgotten", QUESTION, id="forgotten")
    RECORDER.start_agent("failing", QUESTION, id="failing")
    RECORDER.fail("failing", OSError())
    assert [(report.decision, report.reason.split()[4]) for report in seen.reports] == [
        ("unchecked", "TimeoutError"),
        ("unchecked", "OSError"),
    ]
