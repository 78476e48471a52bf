"""A chat endpoint on loopback whose replies each test scripts, and small runs to audit."""

import json
import threading
from collections import defaultdict
from dataclasses import dataclass, field

import pytest

from drift_otel.engine import audit
from drift_otel.judges.llm import LLMJudge, settings
from drift_otel.model.run import Run, Step
from tests import loopback

FACT = "The Tessel Viaduct opened in 1931 and carries the coast railway."


@dataclass
class Raw:
    """An HTTP response as it is. `body` may be a function that writes it."""

    status: int
    body: object = ""
    headers: dict = field(default_factory=dict)


def error(status, message, **headers):
    return Raw(status, json.dumps({"error": {"message": message}}), headers)


def completion(content, finish_reason="stop", usage=(70, 100), **message):
    body = {
        "choices": [{"message": {"role": "assistant", "content": content, **message}, "finish_reason": finish_reason}]
    }
    if usage:
        body["usage"] = {"prompt_tokens": usage[0], "total_tokens": usage[1]}
    return Raw(200, json.dumps(body))


def claim(text, id="n1", role="statement", **more):
    return {"id": id, "text": text, "role": role, "type": "entity", **more}


def keep_the_text(data):
    return {"claims": [claim(data["delivered"]["text"])]}


def grading(support, words=None):
    """Gives every claim one grade, and quotes `words` or else the first line of the last source."""

    def reply(data):
        source = data["sources"][-1]
        quotes = [{"source": source["id"], "words": words or source["text"].split("\n")[0]}]
        return {
            "grades": [
                {"claim": c["claim"], "quotes": quotes, "reason": "Because.", "support": support}
                for c in data["claims"]
            ]
        }

    return reply


class Server:
    """`script[stage]` lists that stage's replies in turn, and its last one repeats."""

    Raw = Raw
    error, completion, claim, grading = map(staticmethod, (error, completion, claim, grading))

    def __init__(self):
        self.script = {
            "keeper": [keep_the_text],
            "seeker": [grading("direct")],
            "tracer": [{"errors": []}],
            "segment": [],
        }
        self.before = lambda request: None
        """May answer in place of the script."""
        self.requests = []
        self.data = defaultdict(list)
        self.released = threading.Event()
        self._lock = threading.Lock()

    @property
    def stages(self):
        return [self._stage(request) for request in self.requests]

    def answer(self, request):
        with self._lock:
            self.requests.append(request)
        if early := self.before(request):
            return early
        stage, data = self._stage(request), json.loads(request["messages"][1]["content"])
        with self._lock:
            self.data[stage].append(data)
            replies = self.script[stage]
            reply = replies.pop(0) if len(replies) > 1 else replies[0]
        reply = reply(data) if callable(reply) else reply
        return reply if isinstance(reply, Raw) else completion(reply if isinstance(reply, str) else json.dumps(reply))

    def _stage(self, request):
        shape = request["messages"][0]["content"].partition("one of them):\n")[2].split('"')[1]
        return {"claims": "keeper", "grades": "seeker", "errors": "tracer", "starts": "segment"}[shape]


@pytest.fixture
def server(monkeypatch):
    scripted = Server()

    class Handler(loopback.QuietHandler):
        def do_POST(self):
            raw = scripted.answer(json.loads(self.body()))
            try:
                self.send_response(raw.status)
                for name, value in {"Content-Type": "application/json", **raw.headers}.items():
                    self.send_header(name.replace("_", "-"), value)
                self.end_headers()
                raw.body(self.wfile) if callable(raw.body) else self.wfile.write(raw.body.encode())
            except OSError:
                pass  # The client gave up waiting.

    with loopback.Server(Handler) as http:
        scripted.url = f"{http.address}/v1"
        monkeypatch.setenv("OPENAI_BASE_URL", scripted.url)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        for name in ("OPENAI_API_KEY", *(f"DRIFT_LLM_{name.upper()}" for name in settings.Settings.model_fields)):
            monkeypatch.delenv(name, raising=False)
        yield scripted
        scripted.released.set()


@pytest.fixture
def research():
    """Makes a run: a question, a search for each result, and an answer."""

    def make(
        answer="The Tessel Viaduct opened in 1931.", results=(FACT,), question="When did the Tessel Viaduct open?"
    ):
        searches = [Step(f"t{n}", "tool", text, f'{{"query": "topic{n}"}}', "search") for n, text in enumerate(results)]
        return Run("r", (Step("q", "user", question), *searches, Step("a", "answer", answer)))

    return make


@pytest.fixture
def judged(server, research):
    """Audits a run, by default a sound one, with a new judge."""
    return lambda run=None, **options: audit.audit(run or research(), LLMJudge("m", **options))
