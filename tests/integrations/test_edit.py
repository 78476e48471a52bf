"""`gate="edit"` on agents that are hooked, not decorated."""

import json
import sys

import pytest

import drift_otel as drift
from tests.integrations.facts import GOOD, PAGE, QUESTION
from tests.integrations.test_miro import SEARCH, program  # noqa: F401
from tests.integrations.test_openai import after_search, client, words  # noqa: F401
from tests.integrations.test_run_command import run  # noqa: F401
from tests.integrations.test_smolagents import coder

SOURCE = f"{PAGE} The tower is 31 metres high."
MIXED = f"{GOOD} The tower is 13 metres high."


@pytest.fixture(autouse=True)
def editing(seen):
    drift.instrument(gate="edit")


@pytest.mark.parametrize("compress", [False, True])
def test_chat_completions_whole_raw_and_streamed(client, endpoint, compress):  # noqa: F811
    endpoint.replies, endpoint.compress, chat = [MIXED] * 3, compress, client.chat.completions
    assert chat.create(**after_search(SOURCE)).choices[0].message.content == GOOD
    assert chat.with_raw_response.create(**after_search(SOURCE)).parse().choices[0].message.content == GOOD
    assert words(chat.create(**after_search(SOURCE), stream=True)) == GOOD


def test_responses_whole_and_streamed(client, endpoint):  # noqa: F811
    endpoint.replies = [MIXED] * 2
    items = [
        {"role": "user", "content": QUESTION},
        {"type": "function_call", "call_id": "1", "name": "search", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "1", "output": SOURCE},
    ]
    request = {"model": "scripted", "input": items, "tools": [{"type": "function", "name": "search"}]}
    assert client.responses.create(**request).output_text == GOOD
    assert list(client.responses.create(**request, stream=True))[-1].response.output_text == GOOD


def test_structured_output_is_withheld(client, endpoint):  # noqa: F811
    endpoint.replies = [json.dumps({"answer": MIXED})]
    with pytest.raises(drift.Blocked):
        client.chat.completions.create(**after_search(SOURCE))


def test_smolagents_whole_and_streamed():
    def agent():
        return coder("print(search('lighthouse'))", f"final_answer({MIXED!r})", page=SOURCE)

    assert agent().run(QUESTION) == GOOD
    assert [step.output for step in agent().run(QUESTION, stream=True)] == [GOOD]


async def test_miroflow_and_mirothinker_keep_their_box(program):  # noqa: F811
    returned = await program(SEARCH, f"{MIXED}\n\n\\boxed{{1874}}", page=SOURCE).run_main_agent(QUESTION)
    assert returned[:2] == (f"{GOOD}\n\n\\boxed{{1874}}", "1874")


def test_the_run_command(run, tmp_path):  # noqa: F811
    agent = f"drift.agent(lambda question: drift.evidence({SOURCE!r}) or {MIXED!r})"
    done = run(
        "--gate", "edit", "--", sys.executable, "-c", f"import drift_otel as drift; print({agent}({QUESTION!r}))"
    )
    (saved,) = (tmp_path / "drift-reports").iterdir()
    assert done.stdout == f"{GOOD}\n" and len(json.loads(saved.read_text())["cut"]) == 1
