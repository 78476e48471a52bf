from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image
from smolagents import ChatMessage, CodeAgent, FinalAnswerStep, Model, OpenAIServerModel, Tool, ToolCallingAgent

import drift_otel as drift
from drift_otel.conversation import smolagents as wrappings
from drift_otel.integrations import hooking
from drift_otel.integrations.frameworks import smolagents as hooks
from tests.integrations.conftest import breaks
from tests.integrations.facts import BAD, GOOD, NOTHING, PAGE, QUESTION

SEARCH = ("search", {"query": "Orlen Lighthouse"})


class Search(Tool):
    name, description, output_type = "search", "Searches.", "string"
    inputs = {"query": {"type": "string", "description": "Words."}}  # noqa: RUF012

    def __init__(self, page=PAGE):
        super().__init__()
        self.page, self.calls = page, 0
        self.output_type = "string" if isinstance(page, str) else "image"

    def forward(self, query):
        self.calls += 1
        return self.page


class Scripted(Model):
    """A user's own model class."""

    def __init__(self, *snippets):
        super().__init__(model_id="own")
        self.replies = [code(snippet) for snippet in snippets]

    def generate(self, messages, **_):
        return ChatMessage(role="assistant", content=self.replies.pop(0))


def code(snippet):
    return f"Thought: go on.\n<code>\n{snippet}\n</code>"


def final(answer):
    return "final_answer", {"answer": answer}


def coder(*snippets, page=PAGE, **options):
    return CodeAgent([Search(page)], Scripted(*snippets), verbosity_level=-1, **options)


@pytest.fixture
def caller(endpoint):
    def build(*replies, page=PAGE, **options):
        endpoint.replies += replies
        model = OpenAIServerModel("scripted", api_base=endpoint.url, api_key="none")
        return ToolCallingAgent([Search(page)], model, verbosity_level=-1, **options)

    return build


@pytest.mark.parametrize("stream_outputs", [False, True])
def test_each_call_is_one_step_though_the_openai_hook_sees_it_too(seen, caller, stream_outputs):
    assert {"smolagents", "openai"} <= set(drift.instrument(gate="block"))
    assert caller(SEARCH, final(GOOD), stream_outputs=stream_outputs).run(QUESTION) == GOOD
    assert [step.kind for step in seen.runs[0].steps] == ["user", "llm", "tool", "llm", "answer"]
    assert seen.steps("tool")[0].input == '{"query": "Orlen Lighthouse"}'
    assert sum(span.attributes.get("gen_ai.usage.input_tokens", 0) for span in seen.spans) == 22
    assert seen.decisions == ["pass"]


def test_block_raises_and_flag_changes_nothing(seen, caller, endpoint):
    assert caller(SEARCH, final(BAD)).run(QUESTION) == BAD
    plain = endpoint.requests
    endpoint.reset()
    drift.instrument()
    assert caller(SEARCH, final(BAD)).run(QUESTION) == BAD
    assert endpoint.requests == plain
    drift.instrument(gate="block")
    with pytest.raises(drift.Blocked) as blocked:
        caller(SEARCH, final(BAD), return_full_result=True).run(QUESTION)
    assert (blocked.value.report.answer, seen.decisions, len(endpoint.requests)) == (BAD, ["block", "block"], 4)


def test_revise_keeps_the_agents_memory(seen, caller, endpoint):
    drift.instrument(gate="revise")
    assert caller(SEARCH, final(BAD), final(GOOD)).run(QUESTION) == GOOD
    assert "was not accepted" in str(endpoint.requests[-1]) and "Maud Tessier" in str(endpoint.requests[-1])
    assert seen.decisions == ["pass"]


@pytest.mark.parametrize(("page", "decision"), [(PAGE, "pass"), (NOTHING, "block")])
def test_a_managed_agents_report_is_a_handoff_even_when_printed(seen, caller, page, decision):
    drift.instrument()
    helper = caller(SEARCH, final(GOOD), page=page, name="helper", description="Looks.", provide_run_summary=True)
    coder("print(helper(task='Find the year.'))", f"final_answer({GOOD!r})", managed_agents=[helper]).run(QUESTION)
    assert [(s.agent, s.input, s.output) for s in seen.steps("handoff")] == [("main/helper", "Find the year.", GOOD)]
    assert [step.output for step in seen.steps("tool")] == [page]
    assert (seen.reports[0].checkpoints[0].decision, seen.decisions) == (decision, [decision])


def test_what_code_prints_is_a_step_but_a_literal_is_no_evidence(seen):
    drift.instrument()
    coder(f"search('Orlen')\nprint({GOOD!r})", f"final_answer({GOOD!r})", page=NOTHING).run(QUESTION)
    coder("print(search('Orlen'))\nprint(1874 + 150)\n1 / 0", f"final_answer({GOOD!r})").run(QUESTION)
    assert [(s.name, s.output) for s in seen.steps("tool")] == [
        ("search", NOTHING),
        ("search", PAGE),
        ("python", "2024"),
    ]
    assert seen.decisions == ["block", "pass"]


def test_a_follow_up_may_rest_on_what_the_agent_remembers(seen):
    drift.instrument()
    agent = coder("search('Orlen')", *["final_answer('Its first keeper was Maud Tessier.')"] * 3)
    agent.run("Who kept the Orlen Lighthouse first?")
    agent.run("Say again who kept the Orlen Lighthouse first?", reset=False)
    agent.run("Who kept the Orlen Lighthouse first?")
    assert seen.decisions[:2] == ["pass", "pass"]
    assert seen.decisions[2] in ("block", "unchecked")


def test_the_users_own_data_is_evidence(seen):
    drift.instrument()
    coder(f"final_answer({GOOD!r})").run(QUESTION, additional_args={"notes": PAGE})
    coder(f"final_answer({GOOD!r})", instructions=PAGE).run(QUESTION)
    assert seen.decisions == ["pass", "pass"]


def test_an_answer_that_may_come_from_a_picture_is_unchecked(seen, caller):
    drift.instrument()
    caller(SEARCH, final(GOOD), page=Image.new("RGB", (2, 2))).run(QUESTION)
    assert seen.decisions == ["unchecked"]


def test_a_streamed_run_is_flagged_as_it_goes_or_held_for_the_gate(seen):
    drift.instrument()
    steps = coder("search('Orlen')", f"final_answer({BAD!r})").run(QUESTION, stream=True)
    next(steps)
    assert seen.reports == []
    assert next(step for step in steps if isinstance(step, FinalAnswerStep)).output == BAD
    steps.close()
    assert seen.decisions == ["block"]

    drift.instrument(gate="block")
    with pytest.raises(drift.Blocked):
        next(coder("search('Orlen')", f"final_answer({BAD!r})").run(QUESTION, True))
    assert list(coder("search('Orlen')", f"final_answer({GOOD!r})").run(QUESTION, stream=True))[-1].output == GOOD


def test_runs_in_threads_keep_their_own_evidence(seen):
    drift.instrument()
    agents = [coder("search('Orlen')", f"final_answer({GOOD!r})", page=page) for page in [PAGE, NOTHING] * 3]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda agent: agent.run(QUESTION), agents))
    assert sorted(seen.decisions) == ["block"] * 3 + ["pass"] * 3


def test_inside_a_decorated_agent_it_is_a_sub_agent(seen):
    drift.instrument(gate="block")

    @drift.agent
    def main(question):
        assert coder("search('Orlen')", f"final_answer({BAD!r})").run(question) == BAD
        return GOOD

    assert main(QUESTION) == GOOD
    assert (seen.decisions, seen.reports[0].checkpoints[0].decision) == (["pass"], "block")


FAULTS = [
    (hooking, "named"),
    (hooking, "patch_class_of"),
    (hooks, "_record_inputs"),
    (wrappings, "managed"),
    (wrappings, "printed"),
]


@pytest.mark.parametrize(("owner", "name"), FAULTS, ids=[name for _, name in FAULTS])
def test_a_fault_of_ours_never_reaches_the_program(seen, monkeypatch, owner, name):
    drift.instrument()
    monkeypatch.setattr(owner, name, breaks)
    agent = coder("search('Orlen')", f"final_answer({GOOD!r})")
    assert (agent.run(QUESTION), agent.tools["search"].calls) == (GOOD, 1)
    drift.instrument(gate="block")
    with pytest.raises(drift.Blocked):
        coder("search('Orlen')", f"final_answer({GOOD!r})").run(QUESTION)
    assert seen.decisions == ["unchecked", "unchecked"]


def test_streamed_text_that_came_with_a_call_is_read(seen, caller):
    drift.instrument(gate="block")
    guess = ["It may have opened in 1880. Let me look.", SEARCH]
    assert list(caller(guess, final(GOOD)).run(QUESTION, stream=True))[-1].output == GOOD
    with pytest.raises(drift.Blocked):
        list(caller(SEARCH, [BAD, SEARCH], final(GOOD)).run(QUESTION, stream=True))
    assert caller(SEARCH, [BAD, SEARCH], final(GOOD)).run(QUESTION) == GOOD


def test_streamed_code_is_not_taken_for_words(seen):
    drift.instrument(gate="block")
    agent = coder('opened = 1902\nprint(search("Orlen Lighthouse"))', f"final_answer({GOOD!r})")
    assert list(agent.run(QUESTION, stream=True))[-1].output == GOOD
