import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from opentelemetry import context

from drift_otel import judges
from drift_otel.engine import audit
from drift_otel.errors import JudgeError
from drift_otel.judges.calls import is_own_call
from drift_otel.judges.llm import LLMJudge


def test_a_sound_run_passes_in_two_requests_and_reports_their_tokens(server, judged):
    report = judged()
    assert (report.decision, report.judge, report.tokens) == ("pass", "openai:m", 200)
    assert server.stages == ["keeper", "seeker"]


def test_schemas_are_strict_flat_and_repeated_in_the_prompt(server, judged):
    server.script["seeker"] = [server.grading("missing")]
    judged()
    assert server.stages == ["keeper", "seeker", "tracer"]
    _, graded, traced = (r["response_format"]["json_schema"]["schema"]["properties"] for r in server.requests)
    lists = (graded["grades"], graded["grades"]["items"]["properties"]["quotes"], traced["errors"])
    assert [bounded["maxItems"] for bounded in lists] == [1, 4, 2]
    for request in server.requests:
        schema = request["response_format"]["json_schema"]["schema"]
        assert "$ref" not in json.dumps(schema)
        for node in (schema, *(field["items"] for field in schema["properties"].values())):
            assert (node["required"], node["additionalProperties"]) == (list(node["properties"]), False)
            assert all(f'"{name}"' in request["messages"][0]["content"] for name in node["properties"])


@pytest.mark.parametrize(
    "bad",
    [
        lambda s: "I am sorry, I cannot help with that.",
        lambda s: '{"claims": [{"text": "The Tessel',
        lambda s: '{"verdict": "fine"}',
        lambda s: '{"claims": []}',
        lambda s: '{"claims": ' + "[" * 100_000,
        lambda s: s.completion(None),
        lambda s: s.completion(None, refusal="No."),
        lambda s: s.completion("", "content_filter"),
        lambda s: s.completion(json.dumps({"claims": [s.claim("It opened.")]}), "length"),
        lambda s: s.Raw(200, "<html>Sign in</html>"),
        lambda s: s.Raw(200, '{"choices": []}'),
        lambda s: s.Raw(200, '{"choi', {"Content-Length": "500"}),
        lambda s: s.error(500, "Oops", retry_after_ms="1"),
        lambda s: s.error(503, "Busy", retry_after_ms="1"),
        lambda s: s.error(429, "Slow down", retry_after_ms="1"),
    ],
)
def test_a_failure_is_retried_once_and_is_then_unchecked(server, judged, bad):
    server.script["keeper"].insert(0, bad(server))
    assert judged().decision == "pass"
    assert server.stages == ["keeper", "keeper", "seeker"]

    server.script["keeper"], server.requests = [bad(server)], []
    report = judged()
    assert (report.decision, server.stages) == ("unchecked", ["keeper", "keeper"])
    assert report.reason.startswith("The judge failed: ")


def test_retry_after_is_waited_for(server, judged):
    times = []
    server.before = lambda request: times.append(time.monotonic())
    server.script["keeper"].insert(0, server.error(429, "Slow down", retry_after="1"))
    assert judged().decision == "pass"
    assert times[1] - times[0] >= 1


def test_a_silent_endpoint_times_out(server, judged):
    server.before = lambda request: server.released.wait(60) and server.error(500, "late")
    report = judged(timeout=0.2)
    assert report.decision == "unchecked"
    assert "DRIFT_LLM_TIMEOUT" in report.reason
    assert len(server.requests) <= 2


def test_a_reply_that_trickles_for_ever_is_given_up(server, judged):
    def trickle(stream):
        while not server.released.wait(0.01):
            stream.write(b" ")

    server.script["keeper"] = [server.Raw(200, trickle)]
    assert judged(timeout=0.3).decision == "unchecked"


def test_an_endpoint_that_is_down(server, judged):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        client = openai.OpenAI(base_url=f"http://127.0.0.1:{unused.getsockname()[1]}", api_key="k", max_retries=0)
        assert judged(client=client).reason == "The judge failed: the endpoint at 127.0.0.1 could not be reached."


@pytest.mark.parametrize(
    ("refused", "kept"), [({"json_schema"}, {"type": "json_object"}), ({"json_schema", "json_object"}, None)]
)
def test_a_reply_format_that_is_refused_is_not_sent_again(server, judged, refused, kept):
    server.before = lambda r: r.get("response_format", {}).get("type") in refused and server.error(400, "Unavailable")
    assert judged().decision == "pass"
    assert [r.get("response_format") for r in server.requests[len(refused) :]] == [kept, kept]
    assert "json" in server.requests[-1]["messages"][0]["content"].lower()


@pytest.mark.parametrize(
    ("refused", "limit"), [("temperature", "max_completion_tokens"), ("max_completion_tokens", "max_tokens")]
)
def test_only_the_parameter_that_is_refused_is_given_up(server, judged, refused, limit):
    server.before = lambda request: refused in request and server.error(400, f"Unsupported parameter: '{refused}'")
    assert judged().decision == "pass"
    assert server.requests[-1]["response_format"]["type"] == "json_schema"
    assert server.requests[-1][limit] == 8000


def test_a_limit_above_the_models_own_is_left_to_the_endpoint(server, judged):
    limits = {"max_tokens", "max_completion_tokens"}
    server.before = lambda request: limits & request.keys() and server.error(400, "max_tokens is too large: 8000")
    assert judged().decision == "pass"
    assert server.requests[-1]["response_format"]["type"] == "json_schema"


@pytest.mark.parametrize(
    ("status", "message", "told"),
    [
        (401, "Bad key hunter2hunter2", "check OPENAI_API_KEY"),
        (403, "Key hunter2hunter2 may not", "403: Key [secret] may not"),
        (404, "No model named m", "404: No model named m"),
        (400, "This exceeds the context length", "DRIFT_LLM_CONTEXT"),
        (422, "Cannot read: opened in 1931", "answered 422"),
    ],
)
def test_errors_name_their_cause_and_neither_the_key_nor_the_answer(server, judged, monkeypatch, status, message, told):
    monkeypatch.setenv("OPENAI_API_KEY", "hunter2hunter2")
    server.script["keeper"] = [server.error(status, message)]
    reason = judged().reason
    assert told in reason
    assert "hunter2" not in reason and "1931" not in reason


def test_a_prompt_that_the_endpoint_cut_silently_is_not_trusted(server, judged, research):
    server.script["keeper"] = [
        server.completion(json.dumps({"claims": [server.claim("It opened.")]}), usage=(2048, 2100))
    ]
    report = judged(research(" ".join(f"Pier {n} is granite." for n in range(1000))))
    assert report.decision == "unchecked"
    assert "read 2,048 of about" in report.reason


@pytest.mark.parametrize(
    "wrapping", ["```json\n%s\n```", '<think>Say {"claims": []}?</think>%s', "Here {is} it: %s Done."]
)
def test_json_is_found_among_other_text(server, judged, wrapping):
    server.script["keeper"] = [
        wrapping % json.dumps({"claims": [server.claim("It opened in 1931.", role="Statement")]})
    ]
    assert judged().decision == "pass"


def test_tokens_are_estimated_if_the_endpoint_counts_none(server, judged):
    server.script["keeper"] = [server.completion(json.dumps({"claims": [server.claim("It opened.")]}), usage=None)]
    report = judged()
    assert report.tokens > 500
    assert any("estimate" in note for note in report.notes)


def test_the_budget_is_a_runs_own_and_stops_requests(server, research):
    kept = json.dumps({"claims": [server.claim("It opened in 1931.")]})
    server.script["keeper"].insert(0, server.completion(kept, usage=(700, 2900)))
    judge = LLMJudge("m", budget=3000)
    report = audit.audit(research(), judge)
    assert (report.decision, report.tokens, server.stages) == ("unchecked", 2900, ["keeper"])
    assert "budget of 3,000 tokens" in report.reason
    assert server.requests[0]["max_completion_tokens"] < 3000
    assert audit.audit(research(), judge).decision == "pass"


def test_requests_in_flight_are_bounded_across_runs(server, research):
    pair, slots, overflowed = threading.Barrier(2, timeout=60), threading.Semaphore(2), []

    def meet(request):
        overflowed.append(not slots.acquire(blocking=False))
        pair.wait()
        time.sleep(0.02)
        slots.release()

    server.before, server.script["keeper"] = meet, [{"claims": []}]
    judge = LLMJudge("m", concurrency=2)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda _: audit.audit(research("Hello!"), judge), range(6)))
    assert overflowed == [False] * 6


def test_an_audit_resumes_from_the_cache(server, judged, tmp_path):
    server.script["seeker"][:0] = ["Sorry."] * 2
    assert judged(cache=tmp_path).decision == "unchecked"
    server.requests.clear()
    first = judged(cache=tmp_path)
    again = judged(cache=tmp_path)
    assert server.stages == ["seeker"]
    assert (again.decision, again.claims, first.tokens, again.tokens) == ("pass", first.claims, 100, 0)


@pytest.mark.parametrize("spoil", [lambda text: text[:20], lambda text: text.replace('"version":1', '"version":2')])
def test_a_cache_file_that_is_damaged_or_newer_is_a_miss(server, judged, tmp_path, spoil):
    judged(cache=tmp_path)
    for file in tmp_path.iterdir():
        file.write_text(spoil(file.read_text()))
    assert (judged(cache=tmp_path).decision, len(server.requests)) == ("pass", 4)


def test_the_cache_is_per_model(server, research, tmp_path):
    for model in ("one", "two"):
        audit.audit(research(), LLMJudge(model, cache=tmp_path))
    assert [request["model"] for request in server.requests] == ["one", "one", "two", "two"]


def test_the_judges_calls_are_marked_as_its_own(server, judged):
    seen = []

    def watch(request):
        seen.append((is_own_call(), context.get_value(context._SUPPRESS_INSTRUMENTATION_KEY)))

    client = openai.OpenAI(api_key="k", http_client=openai.DefaultHttpxClient(event_hooks={"request": [watch]}))
    judged(client=client)
    assert seen == [(True, True)] * 2
    assert not is_own_call()


def test_options_come_from_the_environment_unless_passed(server, judged, monkeypatch):
    monkeypatch.setenv("DRIFT_LLM_BUDGET", " 300 ")
    assert judged().decision == "unchecked"
    assert judged(budget=5000).decision == "pass"
    monkeypatch.setenv("DRIFT_LLM_TIMEOUT", "soon")
    with pytest.raises(ValueError, match="DRIFT_LLM_TIMEOUT"):
        judges.create("openai:m")


def test_a_wrong_setup_is_refused_before_any_request(server, monkeypatch, tmp_path):
    with pytest.raises(ValueError, match="async"):
        LLMJudge("m", client=openai.AsyncOpenAI(api_key="k"))
    (tmp_path / "file").touch()
    with pytest.raises(JudgeError, match="cache folder"):
        LLMJudge("m", cache=tmp_path / "file").prepare()
    monkeypatch.setenv("OPENAI_BASE_URL", "127.0.0.1:8080")
    with pytest.raises(JudgeError, match="must begin with http"):
        LLMJudge("m").prepare()
    monkeypatch.delenv("OPENAI_BASE_URL")
    with pytest.raises(JudgeError, match="OPENAI_API_KEY"):
        LLMJudge("m").prepare()
    assert not server.requests
