"""Reading TELBench records, whose text has no roles."""

import json

import pytest

from drift_otel import judges, readers
from drift_otel.engine import audit
from drift_otel.errors import InputError
from drift_otel.readers.formats import telbench

QUESTION = "When did the Tessel Viaduct open?"
FACT = "The Tessel Viaduct opened in 1931."


def record(*texts, **more):
    return {
        "id": "r",
        "question": QUESTION,
        "spans": [{"id": f"p{n}", "raw": t} for n, t in enumerate(texts, 1)],
        **more,
    }


def evidence(*texts):
    return [step.output for step in telbench.to_run(record(*texts, "Final answer: 1931")).steps if step.kind == "tool"]


@pytest.mark.parametrize(
    "text",
    [
        f"I will look.\n<tool_call>search(viaduct)</tool_call>\n<tool_response>{FACT}</tool_response>\nGood.",
        f"Thought: I will look.\nAction: search[viaduct]\nObservation: {FACT}\nThought: That settles it.",
        f"[Assistant] I will look.\n[Tool result] {FACT}\n[Assistant] That settles it.",
        f"**Tool output:** {FACT}",
        f"PageReader: I opened the first hit.\n{FACT}",
    ],
)
def test_a_result_is_told_from_the_agents_words(text):
    assert evidence(text) == [FACT]


@pytest.mark.parametrize(
    "text",
    [
        FACT,
        f"Planner (thought): {FACT}",
        f"Planner (thought): I recall these.\nSearch results: {FACT}",
        f"<think>It would say:\nObservation: {FACT}</think>",
        f"Search_agent: {FACT}",
        f"<use_mcp_tool><server_name>agent-worker</server_name></use_mcp_tool>\n<tool_result>{FACT}</tool_result>",
    ],
)
def test_the_agents_words_and_a_sub_agents_report_are_not_evidence(text):
    assert evidence(text) == []


def test_a_result_without_a_label_is_known_by_its_look():
    hits = json.dumps({"organic": [{"snippet": FACT}]})
    assert evidence(f"Let me search.\n{hits}") == [hits]


def test_a_heading_does_not_split_a_tools_result():
    assert evidence(f"Browser: A page.\nSearch results:\n{FACT}") == [f"A page.\nSearch results:\n{FACT}"]


def test_a_call_joins_its_result_in_the_next_span():
    run = telbench.to_run(record('Tool call: lookup({"q": "viaduct"})', f"User: {FACT}", "1931"))
    [call] = [step for step in run.steps if step.kind == "tool"]
    assert (call.name, call.input, call.output, call.span) == ("lookup", 'lookup({"q": "viaduct"})', FACT, "p2")


def test_the_question_is_one_step_however_it_is_spaced():
    run = telbench.to_run(record("human: When did the  Tessel\nViaduct open?", "1931"))
    assert [(step.kind, step.output) for step in run.steps] == [("user", QUESTION), ("answer", "1931")]


@pytest.mark.parametrize(
    ("last", "answer"),
    [
        ("It was 1931.", "It was 1931."),
        ("Browser: A page.\nFINAL ANSWER: 1931\nRun complete", "FINAL ANSWER: 1931"),
        ("Final answer:\n1931", "Final answer:\n1931"),
        ("Browser: A page.", None),
    ],
)
def test_the_answer(last, answer):
    found = telbench.to_run(record("A plan.", last)).answer
    assert (found and found.output) == answer


def test_the_report_keeps_every_span_and_its_id_and_no_label_enters_the_run(tmp_path):
    texts = ("A plan.", "", f"Observation: {FACT}", "Final answer: 1958")
    (tmp_path / "t.jsonl").write_text(
        json.dumps(record(*texts, gold={"error_span_ids": ["GOLDEN"]}, meta={"answer": "GOLDEN"}))
    )
    [run] = readers.load(tmp_path / "t.jsonl")
    report = audit.audit(run, judges.create("rules"))
    assert [span.id for span in report.spans] == ["p1", "p2", "p3", "p4"]
    assert (report.decision, report.error_span_ids) == ("block", ("p4",))
    assert "GOLDEN" not in repr(run)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"question": None}, '"question" must be text'),
        ({"spans": [{"id": "a", "raw": "x"}, {"id": "b"}]}, 'span 2 needs an "id" and "raw" text'),
        ({"spans": [{"id": 1, "raw": "x"}, {"id": "1", "raw": "y"}]}, "span 2 repeats the id"),
    ],
)
def test_a_broken_record_names_its_fault(change, cause):
    with pytest.raises(InputError, match=cause):
        telbench.to_run(record("x") | change)
