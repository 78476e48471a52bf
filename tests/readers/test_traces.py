import json
from dataclasses import replace

import pytest

from drift_otel.conversation import smolagents
from drift_otel.readers.traces.assemble import runs_from
from tests.readers.samples import (
    DIALECTS,
    QUERY,
    QUESTION,
    RIGHT,
    SOURCE,
    TASK,
    TRACE,
    WRONG,
    GenAI,
    OpenInference,
    OpenLLMetry,
    bare_calls,
    call,
    chat_log,
    delegating_trace,
    miro_histories,
    outline,
    parts,
    report_on,
    returned,
    said,
    smolagents_trace,
    span,
    user,
)

SEARCHED = [("user", "main", QUESTION), ("tool", "main", SOURCE), ("answer", "main", RIGHT)]
HISTORY = chat_log()["messages"]


def only_run(spans):
    (run,) = runs_from(spans)
    return run


def without(spans, *numbers):
    return [s for s in spans if int(s.span_id, 16) not in numbers]


def agent_with(*spans, answer=RIGHT):
    return only_run([span(1, 0, 1, 100, GenAI.agent("lead", QUESTION, answer)), *spans])


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_report_that_comes_back_as_a_tool_result_is_a_handoff(dialect):
    run = only_run(delegating_trace(dialect))
    assert outline(run) == [
        ("user", "main", QUESTION),
        ("tool", "main/researcher", SOURCE),
        ("handoff", "main/researcher", RIGHT),
        ("answer", "main", RIGHT),
    ]
    ids = {step.kind: (step.id[-1], step.input) for step in run.steps}
    assert (run.id, ids["tool"], ids["handoff"], ids["answer"]) == (TRACE, ("7", QUERY), ("5", TASK), ("2", ""))


def test_smolagents_plans_printed_reports_and_final_answer_are_no_evidence():
    assert outline(only_run(smolagents_trace())) == [
        ("user", "main", QUESTION),
        ("tool", "main/finder", SOURCE),
        ("handoff", "main/finder", WRONG),
        ("answer", "main", "FINAL ANSWER: 1921"),
    ]


@pytest.mark.parametrize(
    ("observed", "code", "is_final", "kept"),
    [
        ("Execution logs:\n147\nLast output from code snippet:\nNone", "print(2021 - 1874)", False, "147"),
        ("Execution logs:\nLast output from code snippet:\n147", "final_answer(2021 - 1874)", True, "147"),
        ("Execution logs:\nLast output from code snippet:\n147", "final_answer(147)", True, ""),
        ("Execution logs:\nLast output from code snippet:\nVoss", "final_answer(name)", True, ""),
        (f"Execution logs:\n{SOURCE}\n12\n", "print(search(q)); print(3 * 4)", False, "12"),
    ],
)
def test_of_executed_code_only_its_own_output_is_kept(observed, code, is_final, kept):
    assert smolagents.printed(observed, code, [SOURCE], is_final) == kept


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_tool_without_a_span_is_taken_from_the_next_prompt(dialect):
    spans = delegating_trace(dialect)
    assert outline(only_run(without(spans, 7))) == outline(only_run(spans))


def test_a_tool_span_without_content_takes_it_from_the_next_prompt():
    run = agent_with(
        span(2, 1, 2, 3, GenAI.llm(HISTORY[:1], call())),
        span(3, 1, 4, 5, {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "search"}),
        span(4, 1, 6, 7, GenAI.llm(HISTORY[:3], said(RIGHT))),
    )
    assert outline(run) == SEARCHED and not any(step.gap for step in run.steps)


@pytest.mark.parametrize(("trace", "lost"), [(delegating_trace, 1), (smolagents_trace, 1), (smolagents_trace, 7)])
def test_orphans_give_the_same_report_with_the_gap_stated(trace, lost):
    whole, torn = report_on(only_run(trace())), report_on(only_run(without(trace(), lost)))
    assert torn.notes == ("The trace is incomplete: 1 span that others name as their parent is not in it.",)
    assert torn.model_copy(update={"notes": ()}) == whole


@pytest.mark.parametrize("lost", [(1, 2, 11), (1, 2, 3, 4, 5, 10, 11)])
def test_a_sub_agents_report_is_not_taken_for_the_answer_of_an_unfinished_run(lost):
    assert report_on(only_run(without(smolagents_trace(RIGHT), *lost))).decision == "unchecked"


@pytest.mark.parametrize(
    ("attributes", "setting"),
    [
        ({"gen_ai.operation.name": "chat"}, "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"),
        ({"gen_ai.operation.name": "invoke_agent"}, "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"),
        (OpenInference.llm([user("__REDACTED__")], said("__REDACTED__")), "OPENINFERENCE_HIDE_OUTPUTS"),
        (OpenInference.agent("lead", "__REDACTED__", "__REDACTED__"), "OPENINFERENCE_HIDE_OUTPUTS"),
        ({"llm.request.type": "chat"}, "TRACELOOP_TRACE_CONTENT"),
    ],
)
def test_a_trace_without_content_is_unchecked_and_names_the_setting(attributes, setting):
    report = report_on(only_run([span(1, 0, 1, 2, attributes)]))
    assert report.decision == "unchecked" and setting in report.reason


def test_a_result_cut_by_the_sdks_length_limit_is_a_gap():
    long = "The island has many birds. " * 30 + WRONG
    cut = [
        span(2, 1, 2, 3, GenAI.tool("search", QUERY, long)),
        span(3, 1, 4, 5, GenAI.llm([returned(long)], said(WRONG))),
    ]
    run = agent_with(*(replace(s, attributes={k: v[:500] for k, v in s.attributes.items()}) for s in cut), answer=WRONG)
    report = report_on(run)
    assert report.decision == "unchecked" and "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT" in report.reason


@pytest.mark.parametrize(("material", "opinion"), [("", True), (SOURCE * 20, None)])
def test_a_tool_that_only_asks_a_model_is_an_opinion_but_an_extract_is_not(material, opinion):
    run = agent_with(
        span(2, 1, 2, 9, GenAI.tool("consult", QUERY, RIGHT)),
        span(3, 2, 3, 8, GenAI.llm([user(QUERY + material)], said(RIGHT))),
    )
    assert [(step.kind, step.opinion) for step in run.steps[1:-1]] == [("tool", opinion)]


def test_a_call_wrapped_by_two_instrumentors_is_one_step():
    run = agent_with(
        span(2, 1, 2, 9, GenAI.llm(HISTORY[:3], said(RIGHT))),
        span(3, 2, 3, 8, OpenInference.llm(HISTORY[:3], said(RIGHT))),
    )
    assert [step.kind for step in run.steps] == ["user", "tool", "llm", "answer"]


def test_evaluators_and_our_own_findings_are_never_steps():
    added = [
        span(20, 2, 85, 86, {"openinference.span.kind": "EVALUATOR"}),
        span(21, 20, 85, 86, OpenInference.tool("reference", "{}", "GOLD")),
        span(22, 1, 95, 96, {"drift.role": "finding", **GenAI.tool("finding", "{}", "GOLD")}),
    ]
    assert runs_from(delegating_trace() + added) == runs_from(delegating_trace())


def test_a_graph_whose_model_node_is_called_agent_is_one_agent():
    state = {"messages": [{"type": "human", "data": {"content": QUESTION}}]}
    node = {"openinference.span.kind": "AGENT", "metadata": '{"langgraph_node": "agent"}', "output.value": "{}"}
    wrapped = json.dumps({"type": "tool", "data": {"content": SOURCE, "tool_call_id": "c1"}})
    spans = [
        span(1, 0, 1, 100, {"openinference.span.kind": "CHAIN", "input.value": json.dumps(state)}),
        span(2, 1, 2, 10, node),
        span(3, 2, 3, 9, OpenInference.llm(HISTORY[:1], call())),
        span(4, 1, 11, 20, OpenInference.tool("search", QUERY, wrapped)),
        span(5, 1, 21, 30, node),
        span(6, 5, 22, 29, OpenInference.llm(HISTORY[:3], said(RIGHT))),
    ]
    assert outline(only_run(spans)) == SEARCHED


def test_an_empty_span_around_or_beside_an_agent_is_that_agent():
    def empty(name):
        return {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}

    spans = delegating_trace(OpenLLMetry)
    spans[0] = replace(spans[0], attributes=empty("lead"))
    spans[4] = replace(spans[4], attributes={"traceloop.span.kind": "task"})
    run = only_run([*spans, span(10, 4, 12, 69, empty("researcher"))])
    assert outline(run) == outline(only_run(delegating_trace()))


def test_a_gold_answer_among_an_agents_arguments_is_not_the_question():
    given = {"traceloop.entity.input": json.dumps({"args": [QUESTION, "GOLD"], "kwargs": {"label": "GOLD"}})}
    run = only_run([span(1, 0, 1, 9, OpenLLMetry.agent("lead", "", RIGHT) | given)])
    assert run.question == QUESTION and "GOLD" not in repr(run)


def test_retrieved_documents_are_evidence():
    found = {"openinference.span.kind": "RETRIEVER", "retrieval.documents.0.document.content": SOURCE}
    assert report_on(agent_with(span(2, 1, 2, 3, found))).decision == "pass"


def test_without_tools_a_prompt_is_evidence_but_not_the_models_draft_in_it():
    run = agent_with(
        span(2, 1, 2, 3, GenAI.llm([user(QUESTION)], said(WRONG))),
        span(3, 1, 4, 5, GenAI.llm([user(f"{SOURCE}\n{WRONG}")], said(WRONG))),
        answer=WRONG,
    )
    assert [step.output.strip() for step in run.steps if step.kind == "user"] == [QUESTION, SOURCE]


def test_agents_side_by_side_are_runs_of_their_own():
    spans = [
        span(1, 0, 1, 100),
        span(2, 1, 2, 10, GenAI.agent("a", QUESTION, RIGHT)),
        span(3, 2, 3, 4, GenAI.tool("search", QUERY, SOURCE)),
        span(4, 1, 11, 20, GenAI.agent("a", QUESTION, RIGHT)),
        span(5, 4, 12, 13, GenAI.tool("search", QUERY, "No results found.")),
    ]
    assert [(run.id, report_on(run).decision) for run in runs_from(spans)] == [(TRACE, "pass"), (f"{TRACE}#2", "block")]


def test_a_trace_of_other_work_gives_no_run():
    assert (
        runs_from([span(1, 0, 1, 9, {"http.method": "GET"}), span(2, 1, 2, 3, {"traceloop.span.kind": "task"})]) == []
    )


def test_spans_whose_parents_form_a_loop_are_read():
    spans = [span(1, 2, 1, 9, GenAI.agent("a", QUESTION, RIGHT)), span(2, 1, 2, 3, GenAI.tool("search", QUERY, SOURCE))]
    assert outline(only_run(spans)) == SEARCHED


@pytest.mark.parametrize("dialect", [GenAI, OpenInference, OpenLLMetry])
def test_calls_in_traces_of_their_own_are_joined_by_their_messages(dialect):
    assert outline(only_run(bare_calls(HISTORY, dialect))) == SEARCHED


def test_miroflow_under_a_stock_instrumentor_is_one_run_with_its_handoff():
    main, worker = miro_histories()
    hint = [user("[msg_5123abcd] Carefully analyze the given task description."), said(WRONG)]
    extraction = [user(f"[msg_6123abcd] # Inputs\n{main[-1]['content']}"), said("\\boxed{1921}")]
    run = only_run(
        bare_calls(hint, times=[1], first=30)
        + bare_calls(main, times=[10, 50, 60])
        + bare_calls(worker, times=[20, 30], first=10)
        + bare_calls(extraction, times=[70], first=20)
    )
    assert outline(run) == [
        ("user", "main", QUESTION),
        ("tool", "main/agent-worker", SOURCE),
        ("handoff", "main/agent-worker", RIGHT),
        ("answer", "main", RIGHT + "\n\n\\boxed{1874}\n\n\\boxed{1921}"),
    ]


def test_a_failed_call_that_was_tried_again_is_no_run():
    prompt_only = {"gen_ai.operation.name": "chat", "gen_ai.input.messages": parts(HISTORY[0])}
    assert outline(only_run([span(9, 0, 1, 2, prompt_only, error=True), *bare_calls(HISTORY)])) == SEARCHED


def test_each_answer_of_a_chat_is_a_run():
    runs = runs_from(bare_calls([*HISTORY, user("Are you sure?"), said(WRONG)]))
    assert [run.answer.output for run in runs] == [RIGHT, WRONG]
