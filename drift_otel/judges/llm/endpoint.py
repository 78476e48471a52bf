"""One chat completion from an OpenAI-compatible endpoint, whichever parameters that endpoint takes."""

import os
import threading
import time
from dataclasses import dataclass

import openai
from pydantic import BaseModel, Field

from drift_otel.errors import JudgeError
from drift_otel.judges.calls import own_call
from drift_otel.judges.llm.prompt import BadReply, Json
from drift_otel.judges.llm.settings import Settings
from drift_otel.text.secrets import scrub
from drift_otel.text.sentences import shorten

_MOST_BYTES = 4 * 2**20
_SMALLEST_WINDOW = 2000
"""No server cuts a prompt shorter than this many tokens."""
_TOO_LONG = ("context_length", "context length", "context size", "context window", "too long")


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    total_tokens: int | None = None


class _Body(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


@dataclass(frozen=True, slots=True)
class Completion:
    text: str
    tokens: int
    estimated: bool
    """Whether the endpoint did not count the tokens."""
    flaw: str


def estimate(*texts: str) -> int:
    """Tokens, at four bytes each."""
    return sum(len(text.encode()) for text in texts) // 4


class Endpoint:
    """The client itself retries a time-out, a 429 and a 5xx, and honours `Retry-After`."""

    def __init__(self, model: str, client: openai.OpenAI | None, settings: Settings) -> None:
        self._model, self._settings = model, settings
        self._client = client or _default_client()
        self._slots = threading.BoundedSemaphore(settings.concurrency)
        self._refused: frozenset[str] = frozenset()
        self.identity = [str(self._client.base_url), model]

    def complete(self, messages: list[Json], name: str, schema: Json, most_tokens: int) -> Completion:
        with self._slots, own_call():
            refused = self._refused
            while True:
                parameters = _parameters(name, schema, most_tokens, refused)
                try:
                    body = self._post(messages, parameters)
                    break
                except openai.OpenAIError as error:
                    if not (culprit := _culprit(error, parameters)):
                        raise JudgeError(self._explain(error)) from error
                    refused |= {culprit}
            self._refused |= refused
        return _completion(body, estimate(*(message["content"] for message in messages)))

    def _post(self, messages: list[Json], parameters: Json) -> _Body:
        """Reads the body piece by piece, since the client's time-out never ends one that trickles."""
        request: Json = {"model": self._model, "messages": messages, "timeout": self._settings.timeout, **parameters}
        with self._client.chat.completions.with_streaming_response.create(**request) as response:
            deadline, data = time.monotonic() + self._settings.timeout, bytearray()
            try:
                for chunk in response.iter_bytes():
                    data += chunk
                    if time.monotonic() > deadline or len(data) > _MOST_BYTES:
                        raise TimeoutError
            except Exception as error:  # The HTTP library's own, and that library differs between openai releases.
                raise BadReply("it broke off or did not end") from error
        try:
            return _Body.model_validate_json(data)
        except ValueError:
            raise BadReply("it was not a chat completion") from None

    def _explain(self, error: openai.OpenAIError) -> str:
        if isinstance(error, openai.APITimeoutError):
            return f"the endpoint did not answer within {self._settings.timeout:g} s (DRIFT_LLM_TIMEOUT)"
        if isinstance(error, openai.APIConnectionError):
            return f"the endpoint at {self._client.base_url.host} could not be reached"
        if not isinstance(error, openai.APIStatusError):
            return f"the client raised {type(error).__name__}"
        if error.status_code == 401:
            return "the endpoint refused the key (401); check OPENAI_API_KEY"
        if _too_long(error):
            return "the request is longer than the model's context; set DRIFT_LLM_CONTEXT to that size"
        # The errors of a request that was read may quote it, and a report's reason must not give the answer away.
        said = (
            error.body.get("message")
            if isinstance(error.body, dict) and error.status_code in (402, 403, 404, 429)
            else error.code
        )
        detail = scrub(str(said or "").replace(self._client.api_key or "\0", "[secret]"))
        return f"the endpoint answered {error.status_code}" + (f": {shorten(detail, 160)}" if detail else "")


def _default_client() -> openai.OpenAI:
    key, address = (os.environ.get(name, "").strip() for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"))
    if not key and not address:
        raise JudgeError("the LLM judge needs OPENAI_API_KEY, or OPENAI_BASE_URL for an endpoint that takes no key")
    if address and not address.startswith(("http://", "https://")):
        raise JudgeError("OPENAI_BASE_URL must begin with http:// or https://")
    return openai.OpenAI(api_key=key or "no-key-set", base_url=address or "https://api.openai.com/v1", max_retries=1)


def _parameters(name: str, schema: Json, most_tokens: int, refused: frozenset[str]) -> Json:
    """The best of each kind that the endpoint has not refused."""
    strict = {"type": "json_schema", "json_schema": {"name": name, "strict": True, "schema": schema}}
    choices: list[dict[str, Json]] = [
        {"temperature": {"temperature": 0}},
        {limit: {limit: most_tokens} for limit in ("max_completion_tokens", "max_tokens")},
        {"json_schema": {"response_format": strict}, "json_object": {"response_format": {"type": "json_object"}}},
    ]
    best = (next((value for key, value in kind.items() if key not in refused), {}) for kind in choices)
    return {key: value for chosen in best for key, value in chosen.items()}


def _culprit(error: openai.OpenAIError, parameters: Json) -> str | None:
    """The parameter to give up: the one that the error names, or else the reply's format, the usual cause."""
    if not isinstance(error, openai.APIStatusError) or _too_long(error):
        return None
    about_format = "response_format" in error.message or "json_schema" in error.message
    if error.status_code not in (400, 422) and not (error.status_code in (404, 500, 501) and about_format):
        return None
    # An error about the reply's limit may call it by its older name.
    said = error.message + " max_completion_tokens" * ("max_tokens" in error.message)
    named = next((name for name in parameters if name != "response_format" and name in said), None)
    return named or parameters.get("response_format", {}).get("type")


def _too_long(error: openai.APIStatusError) -> bool:
    return error.status_code == 413 or any(words in error.message.lower() for words in _TOO_LONG)


def _completion(body: _Body, sent: int) -> Completion:
    choice, usage = body.choices[0], body.usage or _Usage()
    if _SMALLEST_WINDOW <= (usage.prompt_tokens or 0) < 0.6 * sent:
        read = f"the endpoint read {usage.prompt_tokens:,} of about {sent:,} tokens"
        raise JudgeError(f"{read}; widen its context, or set DRIFT_LLM_CONTEXT to its size")
    flaw = ""
    if choice.message.refusal or choice.finish_reason == "content_filter":
        flaw = "it was a refusal"
    elif choice.finish_reason == "length":
        flaw = "it was cut off at the limit of its length"
    text = choice.message.content or ""
    return Completion(text, usage.total_tokens or sent + estimate(text), not usage.total_tokens, flaw)
