import json

import pytest

from drift_otel.readers.formats.chat_log import to_run
from tests.readers.samples import (
    QUERY,
    QUESTION,
    RIGHT,
    SOURCE,
    WRONG,
    call,
    chat_log,
    outline,
    report_on,
    returned,
    said,
    user,
)


def run_of(*listed):
    return to_run({"messages": [user(QUESTION), *listed]})


def test_ids_are_message_indices_and_a_result_has_its_call():
    steps = to_run(chat_log()).steps
    assert [(step.id, step.kind) for step in steps] == [("0", "user"), ("1", "llm"), ("2", "tool"), ("3", "answer")]
    assert (steps[2].name, steps[2].input) == ("search", QUERY)


def test_a_result_has_its_calls_details_and_its_turn():
    run = run_of(said("Which one?"), user("The old one."), user("Near Orlen."), call(), returned(SOURCE), said(RIGHT))
    assert [step.turn for step in run.steps] == [0, 0, 1, 1, 1, 1, 1]
    assert (run.steps[5].call_id, run.steps[5].arguments) == ("c1", json.loads(QUERY))


def test_results_find_their_calls_out_of_order():
    both = call() | {"tool_calls": call("search", "{}", "a")["tool_calls"] + call("read", "{}", "b")["tool_calls"]}
    run = run_of(both, returned("page", "b"), returned("hits", "a"), said(RIGHT))
    assert [(step.name, step.output) for step in run.steps if step.kind == "tool"] == [
        ("read", "page"),
        ("search", "hits"),
    ]


@pytest.mark.parametrize(
    ("asking", "reply"),
    [
        (
            f'<tool_call>{{"name": "search", "arguments": {QUERY}}}</tool_call>',
            f"<tool_response>{SOURCE}</tool_response>",
        ),
        (f"Thought: look it up.\nAction: search\nAction Input: {QUERY}", f"Observation: {SOURCE}"),
    ],
)
def test_a_result_in_the_users_role_is_not_the_question(asking, reply):
    run = run_of(said(asking), user(reply), said(RIGHT))
    assert run.question == QUESTION
    assert [(s.name, s.input, s.output) for s in run.steps if s.kind == "tool"] == [("search", QUERY, SOURCE)]


def test_a_result_that_the_model_wrote_itself_is_no_tool_step():
    run = run_of(said(f"<tool_response>{WRONG}</tool_response>\n{WRONG}"))
    assert [step.kind for step in run.steps] == ["user", "answer"]


def test_a_sub_agents_report_is_a_handoff_with_a_gap():
    asking = call("research_agent", '{"task": "Find it."}')
    run = run_of(asking, returned(WRONG), asking, returned(WRONG), said(WRONG))
    handoffs = [(step.agent, step.input) for step in run.steps if step.kind == "handoff"]
    assert handoffs == [("main/research_agent", "Find it."), ("main/research_agent#2", "Find it.")]
    assert report_on(run).decision == "unchecked"


def test_final_answer_is_the_answer_and_no_evidence():
    run = run_of(call("final_answer", json.dumps({"answer": WRONG})), returned(WRONG))
    assert outline(run) == [("user", "main", QUESTION), ("answer", "main", WRONG)]


@pytest.mark.parametrize("ending", [[call()], [call(), returned(SOURCE)], [said(RIGHT), user("And who built it?")]])
def test_a_log_that_breaks_off_has_no_answer(ending):
    assert report_on(run_of(*ending)).decision == "unchecked"


@pytest.mark.parametrize(
    "middle",
    [
        [call()],
        [call(), returned("[REDACTED]")],
        [call(), returned([{"type": "image_url", "image_url": {"url": "data:,"}}])],
        [{"type": "web_search_call", "id": "w1", "status": "completed"}],
    ],
)
def test_a_result_that_we_cannot_see_gives_unchecked_not_block(middle):
    assert report_on(run_of(*middle, said(WRONG))).decision == "unchecked"


def test_a_document_sent_with_the_question_is_evidence():
    document = {"type": "document", "source": {"type": "text", "data": SOURCE}}
    run = to_run({"messages": [user([document, {"type": "text", "text": QUESTION}]), said(RIGHT)]})
    assert (run.question, report_on(run).decision) == (QUESTION, "pass")
