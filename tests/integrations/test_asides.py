"""Text that comes in the same reply as a tool call, in a hand-written loop."""

import subprocess
import sys
import threading

import anthropic
import openai
import pydantic
import pytest

import drift_otel as drift
from drift_otel.integrations.clients import unanswered
from tests.integrations.facts import BAD, GOOD, PAGE, QUESTION
from tests.integrations.test_loops import request, streaming, turns
from tests.integrations.test_openai import helpers

SEARCH, DONE = ("search", {"query": "Orlen"}), ("done", {})
STREAMED_OR_NOT = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@pytest.fixture
def converse(seen, endpoint):
    """Plays the replies to a loop that stops at a call to `done`, and gives the last reply's text."""

    def play(*replies, stream=False, keeps_words=True, question=QUESTION):
        endpoint.replies = list(replies)
        create = streaming(client) if stream else client.messages.create
        messages = [{"role": "user", "content": question}]
        while True:
            reply = create(**request(messages, "search"))
            if getattr(reply.content[-1], "name", "done") == "done":
                assert drift.flush()
                return getattr(reply.content[0], "text", "")
            if not keeps_words:
                reply.content = reply.content[-1:]
            messages += turns(reply, [PAGE])

    with anthropic.Anthropic(base_url=endpoint.address, api_key="none", max_retries=0) as client:
        yield play


@STREAMED_OR_NOT
@pytest.mark.parametrize("gate", ["block", "revise", "edit"])
def test_a_wrong_reply_does_not_pass_the_gate_by_carrying_a_call(seen, converse, gate, stream):
    drift.instrument(gate=gate)
    assert converse(SEARCH, [GOOD, DONE], stream=stream) == GOOD
    with pytest.raises(drift.Blocked) as raised:
        converse(SEARCH, [BAD, DONE], stream=stream)
    assert (BAD in raised.value.report.answer, seen.decisions) == (True, ["block"])


def test_nor_does_it_in_a_retry(seen, converse):
    drift.instrument(gate="revise")
    with pytest.raises(drift.Blocked):
        converse(SEARCH, BAD, [BAD, DONE])


async def test_nor_through_an_async_client(seen, endpoint):
    drift.instrument(gate="block")
    endpoint.replies = [SEARCH, [BAD, DONE]]
    asked = {"model": "m", "tools": [{"type": "function", "function": {"name": "search"}}]}
    messages = [{"role": "user", "content": QUESTION}]
    async with openai.AsyncOpenAI(base_url=endpoint.url, api_key="none") as client:
        first = (await client.chat.completions.create(messages=messages, **asked)).choices[0].message
        messages += [first, {"role": "tool", "tool_call_id": first.tool_calls[0].id, "content": PAGE}]
        with pytest.raises(drift.Blocked):
            await client.chat.completions.create(messages=messages, **asked)


@STREAMED_OR_NOT
@pytest.mark.parametrize("mode", ["flag", "shadow"])
def test_with_no_gate_to_act_it_is_reported(seen, converse, mode, stream):
    drift.instrument(gate="flag" if mode == "flag" else "block")
    with drift.options(mode="shadow" if mode == "shadow" else None):
        assert converse(SEARCH, [BAD, DONE], stream=stream) == BAD
    assert [(r.decision, r.would_have) for r in seen.reports] == [("block", "withheld" if mode == "shadow" else None)]


@pytest.mark.parametrize(
    "said", ["Let me check the top 5 records.", "It may have opened in 1880.", f"<think>{BAD}</think>", GOOD]
)
def test_a_plan_a_guess_or_a_right_figure_stops_nothing(seen, converse, said):
    drift.instrument(gate="block")
    assert converse(SEARCH, [said, SEARCH], GOOD) == GOOD
    assert [(report.decision, report.answer) for report in seen.reports] == [("pass", GOOD)]


def test_what_was_said_on_the_way_is_a_checkpoint_of_the_answer(seen, converse):
    drift.instrument(gate="block")
    assert converse([BAD, SEARCH], GOOD) == converse(["Let me look.", SEARCH], GOOD) == GOOD
    mended, planned = seen.reports
    assert (mended.decision, planned.checkpoints) == ("pass", ())
    assert [(claim.text, claim.support) for point in mended.checkpoints for claim in point.claims] == [
        (BAD, "conflicting")
    ]


INVENTED = "Its first keeper was Zorvex Quillhaven."


@STREAMED_OR_NOT
@pytest.mark.parametrize("gate", ["flag", "block"])
@pytest.mark.parametrize("ending", [[[INVENTED, DONE]], [[INVENTED, SEARCH], ["Let me stop.", DONE]]])
def test_a_loop_that_stops_at_a_call_gets_one_report_on_what_was_said(seen, converse, gate, stream, ending):
    drift.instrument(gate=gate)
    converse(SEARCH, *ending, stream=stream)
    assert not seen.reports
    unanswered.UNANSWERED.give_up_all()
    assert drift.flush()
    [report] = seen.reports
    assert INVENTED in report.answer and report.decision == "flag"


@STREAMED_OR_NOT
@pytest.mark.parametrize(
    ("ending", "reports"), [([[INVENTED, SEARCH], GOOD], 1), ([[BAD, DONE]], 1), ([["Let me stop.", DONE]], 0)]
)
def test_words_that_have_a_report_or_are_only_plans_get_no_other(seen, converse, stream, ending, reports):
    drift.instrument()
    converse(SEARCH, *ending, stream=stream)
    unanswered.UNANSWERED.give_up_all()
    assert drift.flush() and len(seen.reports) == reports


@pytest.mark.parametrize("ending", [DONE, "", GOOD])
def test_words_that_the_program_does_not_keep_are_reported_once(seen, converse, ending):
    drift.instrument()
    converse(SEARCH, [INVENTED, SEARCH], ending, keeps_words=False)
    unanswered.UNANSWERED.give_up_all()
    assert drift.flush() and [INVENTED in report.model_dump_json() for report in seen.reports] == [True]


def test_words_of_a_retry_that_stops_at_a_call_are_reported(seen, converse):
    drift.instrument(gate="revise")
    converse(SEARCH, BAD, [INVENTED, DONE])
    unanswered.UNANSWERED.give_up_all()
    assert drift.flush() and [INVENTED in report.answer for report in seen.reports] == [True]


@pytest.mark.parametrize("call_id", ["call_0", ""])
def test_loops_whose_calls_have_one_id_are_kept_apart(seen, converse, call_id):
    def call(name):
        return {"type": "tool_use", "id": call_id, "name": name, "input": {}}

    drift.instrument()
    converse(SEARCH, [INVENTED, call("done")])
    converse(SEARCH, [GOOD, call("search")], GOOD)
    assert [report.answer for report in seen.reports] == [GOOD]
    unanswered.UNANSWERED.give_up_all()
    assert drift.flush() and [INVENTED in report.answer for report in seen.reports] == [False, True]


def test_another_users_loop_with_the_same_call_does_not_get_the_words(seen, converse):
    call = {"type": "tool_use", "id": "call_0", "name": "search", "input": {}}
    drift.instrument()
    with pytest.raises(anthropic.APIStatusError):
        converse(SEARCH, [INVENTED, call], 500, question="Who kept the Orlen Lighthouse?")
    converse([call], GOOD)
    assert [INVENTED in report.model_dump_json() for report in seen.reports] == [False]


def test_a_loop_whose_next_request_fails_is_still_reported(seen, converse):
    drift.instrument()
    with pytest.raises(anthropic.APIStatusError):
        converse(SEARCH, [INVENTED, SEARCH], 500)
    unanswered.UNANSWERED.give_up_all()
    assert drift.flush() and [INVENTED in report.answer for report in seen.reports] == [True]


@pytest.mark.parametrize("limit", ["_SILENCE", "_MOST_WAITING"])
def test_a_silent_loop_is_given_up_while_the_process_runs(seen, converse, monkeypatch, limit):
    monkeypatch.setattr(unanswered, limit, 0)
    reported = threading.Event()
    drift.configure(on_report=lambda report: INVENTED in report.answer and reported.set())
    drift.instrument()
    converse(SEARCH, [INVENTED, DONE])
    assert reported.wait(60)


EXITING = """
import multiprocessing, sys, openai, drift_otel as drift
drift.configure("rules", on_report=lambda report: print(report.decision, repr(report.answer)))
drift.instrument()
client = openai.OpenAI(base_url=sys.argv[1], api_key="none")

def ask(task, tool, *turns):
    tools = [{"type": "function", "function": {"name": tool}}]
    messages = [{"role": "user", "content": task}, *turns]
    return client.chat.completions.create(model="m", tools=tools, messages=messages).choices[0].message

def loop():
    if "supervised" in sys.argv:
        ask("Have it looked up.", "delegate")
    first = ask(sys.argv[2], "search")
    ask(sys.argv[2], "search", first, {"role": "tool", "tool_call_id": first.tool_calls[0].id, "content": sys.argv[3]})

if "worker" in sys.argv:
    worker = multiprocessing.get_context("fork").Process(target=loop)
    worker.start()
    worker.join()
else:
    loop()
"""


@pytest.mark.parametrize(
    ("replies", "more", "decision", "said"),
    [
        ([SEARCH, [INVENTED, DONE]], [], "flag", INVENTED),
        ([("delegate", {"task": QUESTION}), SEARCH, BAD], ["supervised"], "block", BAD),
    ],
    ids=["a call is unanswered", "a supervisor is silent"],
)
@pytest.mark.parametrize("process", ["main"] if sys.platform == "win32" else ["main", "worker"])
def test_the_last_words_are_audited_at_exit(endpoint, replies, more, decision, said, process):
    endpoint.replies = list(replies)
    command = [sys.executable, "-c", EXITING, endpoint.url, QUESTION, PAGE, process, *more]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    [line] = done.stdout.splitlines()
    assert (done.returncode, line.split()[0], said in line) == (0, decision, True), done.stderr


def test_a_waiting_retry_is_not_taken_up_by_another_users_loop(seen, converse, endpoint):
    def call(name):
        return {"type": "tool_use", "id": "call_0", "name": name, "input": {}}

    drift.instrument(gate="revise")
    converse(SEARCH, BAD, [call("done")], question="When did the Orlen Lighthouse open?")
    assert converse([call("search")], GOOD) == GOOD
    assert "1902" not in str(endpoint.requests[-1])
    assert [(report.question, report.attempts) for report in seen.reports] == [(QUESTION, 1)]


CALL = {"id": "call-0", "type": "function", "function": {"name": "search", "arguments": "{}"}}
SO_FAR = {
    "model": "m",
    "tools": [{"type": "function", "function": {"name": name, "strict": True}} for name in ("search", "submit")],
    "messages": [
        {"role": "user", "content": QUESTION},
        {"role": "assistant", "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "call-0", "content": PAGE},
    ],
}


@pytest.fixture
def completions(seen, endpoint):
    drift.instrument(gate="block")
    with openai.OpenAI(base_url=endpoint.url, api_key="none", max_retries=0) as client:
        yield client.chat.completions


@pytest.mark.parametrize(("answer", "decision"), [(GOOD, "pass"), (BAD, "block")])
@pytest.mark.parametrize("choice", ["required", {"type": "function", "function": {"name": "submit"}}])
def test_a_loop_that_ends_at_a_forced_call_gets_a_report_on_it(seen, endpoint, completions, choice, answer, decision):
    endpoint.replies = [("submit", {"answer": answer})]
    completions.create(**SO_FAR, tool_choice=choice)
    unanswered.UNANSWERED.give_up_all()
    assert drift.flush() and (seen.decisions, seen.reports[0].answer) == ([decision], answer)


def test_a_forced_call_that_is_answered_gets_no_report_of_its_own(seen, endpoint, completions):
    endpoint.replies = [("search", {"query": "Orlen 1902"}), GOOD]
    reply = completions.create(**SO_FAR, tool_choice="required").choices[0].message
    result = {"role": "tool", "tool_call_id": reply.tool_calls[0].id, "content": PAGE}
    completions.create(**SO_FAR | {"messages": [*SO_FAR["messages"], reply, result]})
    unanswered.UNANSWERED.give_up_all()
    assert drift.flush() and seen.decisions == ["pass"]


@pytest.mark.parametrize("nothing", ["", "\n"])
def test_an_empty_reply_is_unchecked_and_left_to_the_program(seen, endpoint, completions, nothing):
    endpoint.replies = [nothing]
    assert completions.create(**SO_FAR).choices[0].message.content == nothing
    assert drift.flush() and seen.decisions == ["unchecked"]


def test_a_reply_that_parse_rejects_is_unchecked_and_a_failed_request_is_no_run(seen, endpoint):
    drift.instrument(gate="block")
    typed = pydantic.create_model("Typed", year=(int, ...))
    endpoint.replies = [500, BAD]
    with openai.OpenAI(base_url=endpoint.url, api_key="none", max_retries=0) as client:
        for error in (openai.InternalServerError, pydantic.ValidationError):
            with pytest.raises(error):
                helpers(client).parse(**SO_FAR, response_format=typed)
    assert drift.flush() and seen.decisions == ["unchecked"]


def test_a_figure_in_words_is_screened_too(seen, endpoint, completions):
    result = {**SO_FAR["messages"][-1], "content": "The Orlen Lighthouse is 48 metres tall."}
    endpoint.replies = [["The Orlen Lighthouse is eighty-four metres tall.", SEARCH]]
    with pytest.raises(drift.Blocked):
        completions.create(**SO_FAR | {"messages": [*SO_FAR["messages"][:-1], result]})
