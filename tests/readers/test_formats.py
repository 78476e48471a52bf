"""What is particular to each maker's files."""

import json
import sys
from dataclasses import replace

import pytest

from drift_otel import readers
from drift_otel.errors import InputError
from drift_otel.readers import formats
from drift_otel.readers.traces.assemble import runs_from
from tests.readers import logs
from tests.readers.samples import QUERY, QUESTION, RIGHT, SOURCE, WRONG, outline, report_on, said, save, span, user

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile

PLAIN = [("user", "main", QUESTION), ("tool", "main", SOURCE), ("answer", "main", RIGHT)]


@pytest.fixture
def load(tmp_path):
    return lambda *records: list(readers.load(save(tmp_path / "log", *records)))


def archive(path, members, method=zipfile.ZIP_ZSTANDARD):
    with zipfile.ZipFile(path, "w", method) as file:
        for name, content in members.items():
            file.writestr(name, content if isinstance(content, str) else json.dumps(content))
    return path


@pytest.mark.parametrize("name", logs.LOGS)
def test_each_log_gives_its_question_its_call_and_its_answer_and_nothing_else(load, name):
    (run,) = load(logs.LOGS[name](RIGHT))
    assert outline(run) == PLAIN
    assert [(s.name, s.arguments) for s in run.steps if s.kind == "tool"] == [("search", json.loads(QUERY))]
    assert not run.notes and not any(step.gap for step in run.steps)


def test_a_new_format_is_one_new_file(load, tmp_path, monkeypatch, request):
    (tmp_path / "diary.py").write_text(
        "from drift_otel.conversation.chat import run_of\n"
        "from drift_otel.readers.formats import Format, each\n"
        "FORMAT = Format('diary', lambda r: 'diary' in r, each(lambda r: [run_of('d', r['diary'])]))\n"
    )
    monkeypatch.setattr(formats, "__path__", [*formats.__path__, str(tmp_path)])
    formats.known.cache_clear()
    request.addfinalizer(formats.known.cache_clear)
    assert load({"diary": [user(QUESTION), said(RIGHT)]})[0].answer.output == RIGHT


@pytest.mark.parametrize("other", [logs.sharegpt(), logs.adk_session(), {"run_type": "nightly"}])
def test_a_chat_log_stays_one_whatever_else_its_record_holds(load, other):
    assert load(other | {"messages": [user(QUESTION), said(WRONG)]})[0].answer.output == WRONG


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_ZSTANDARD])
def test_an_inspect_archive_gives_a_run_a_sample_and_names_a_broken_one(tmp_path, method):
    samples = {"samples/1.json": logs.inspect_sample(), "samples/2.json": '{"id": 2, "ep'}
    samples["samples/3.json"] = logs.inspect_sample(WRONG) | {"epoch": 2}
    first, error, second = readers.read([archive(tmp_path / "log.eval", samples | {"summaries.json": [{}]}, method)])
    assert (first.run.id, outline(first.run), second.run.id) == ("1", PLAIN, "1#2")
    assert "log.eval/samples/2.json:1: the record is cut short" in str(error)


@pytest.mark.parametrize(
    ("members", "cause"), [({"runs.json": {}}, "unpack it"), ({"samples/1.json": " " * 2**25}, "200 times its size")]
)
def test_another_archive_is_refused(tmp_path, members, cause):
    with pytest.raises(InputError, match=cause):
        list(readers.load(archive(tmp_path / "log.zip", members)))


def test_an_inspect_agent_used_as_a_tool_reports_and_its_own_tools_are_evidence(load):
    sample = logs.inspect_sample(WRONG)
    sample["messages"][2]["content"] = WRONG
    sample["attachments"] = {"9f": SOURCE}
    sample["events"] = [
        {"event": "tool", "id": "search", "function": "search", "agent_span_id": "agent"},
        {"event": "span_begin", "id": "agent"},
        {"event": "span_begin", "id": "inner", "parent_id": "agent"},
        {"event": "tool", "id": "c2", "function": "fetch", "span_id": "inner", "result": "attachment://9f"},
    ]
    (run,) = load(sample)
    assert outline(run)[1:3] == [("tool", "main/search", SOURCE), ("handoff", "main/search", WRONG)]
    assert report_on(run).decision == "block"


@pytest.mark.parametrize(("is_embedded", "decision"), [(True, "block"), (False, "unchecked")])
def test_an_atif_sub_agents_report_is_no_evidence(load, is_embedded, decision):
    log = logs.atif(WRONG)
    log["steps"][1]["observation"]["results"][0] |= {
        "content": WRONG,
        "subagent_trajectory_ref": [{"trajectory_id": "h"}],
    }
    (run,) = load(log | {"subagent_trajectories": [logs.atif(WRONG) | {"trajectory_id": "h"}] * is_embedded})
    assert ("handoff", "main/search", WRONG) in outline(run) and report_on(run).decision == decision


def test_langsmiths_posts_and_patches_are_joined_in_any_order(load):
    root = logs.langsmith()
    runs = [root | {"child_runs": None}, *(run | {"parent_run_id": "graph"} for run in root["child_runs"])]
    runs = [run | {"trace_id": "graph", "dotted_order": "x"} for run in runs]
    posts = [run | {"outputs": None, "end_time": None} for run in runs]
    patches = [{key: run[key] for key in ("id", "dotted_order", "outputs", "end_time")} for run in runs]
    assert load(*posts, *patches) == load(*patches, *posts) == load(root)


def test_a_langsmith_root_alone_is_read_from_its_state(load):
    assert outline(load(logs.langsmith() | {"child_runs": None})[0]) == PLAIN


def test_a_retrievers_documents_are_its_sources(load):
    root = logs.langsmith()
    documents = [{"page_content": SOURCE, "metadata": {"source": "guide.pdf"}}]
    root["child_runs"][1] |= {"run_type": "retriever", "outputs": {"documents": documents}}
    assert [(s.effect, s.sources) for s in load(root)[0].steps if s.kind == "tool"] == [("search", ("guide.pdf",))]


def test_one_observation_may_answer_several_calls(load):
    log = logs.sharegpt(WRONG)
    log["conversations"][1]["value"] = json.dumps([{"name": "search", "arguments": {"page": n}} for n in (1, 2)])
    assert not any(step.gap for step in load(log)[0].steps)


def test_an_unknown_item_among_bare_messages_does_not_split_the_run(load):
    (run,) = load(user(QUESTION), {"type": "hologram"}, said(RIGHT))
    assert (run.question, run.answer.output) == (QUESTION, RIGHT) and "hologram" in run.notes[0]


def test_a_search_that_vercels_provider_ran_is_a_gap():
    root, asking, *_ = logs.vercel_spans()
    stopped = {"ai.response.finishReason": "stop", "ai.response.text": RIGHT}
    (run,) = runs_from([root, replace(asking, attributes=asking.attributes | stopped)])
    assert [step.name for step in run.steps if "the provider ran" in step.gap] == ["search"]


@pytest.mark.parametrize(
    ("attributes", "setting"),
    [
        ({"gen_ai.operation.name": "chat"}, "OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental"),
        ({"ai.operationId": "ai.streamText.doStream"}, "recordInputs"),
        ({"langfuse.observation.type": "generation"}, "Langfuse"),
        ({"gcp.vertex.agent.llm_request": "{}", "gcp.vertex.agent.event_id": "e"}, "ADK_CAPTURE_MESSAGE_CONTENT"),
    ],
)
def test_a_trace_without_content_names_its_tracers_setting(attributes, setting):
    report = report_on(*runs_from([span(1, 0, 1, 2, attributes, "call_llm")]))
    assert report.decision == "unchecked" and setting in report.reason
