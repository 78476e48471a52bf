"""All that the caller gets from an agent, as the text that the gate checks."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from drift_otel import providers
from drift_otel.conversation import adk, messages
from drift_otel.conversation.values import mapping, parsed, text
from drift_otel.gate.policy import Answer
from drift_otel.live.values import mixed, replies
from drift_otel.live.values.capture import Walk, as_data, capture
from drift_otel.providers import words
from drift_otel.text import events

ANSWER_FIELDS = ("answer", "final_answer", "final_output", "structured_response")
_OUTPUTS = {
    ("agents", "RunResult"): "final_output",
    ("agents", "RunResultStreaming"): "final_output",
    ("langgraph", "GraphOutput"): "value",
    ("pydantic_ai", "AgentRunResult"): "output",
    ("smolagents", "RunResult"): "output",
    ("starlette", "Response"): "body",
}
"""Frameworks' results, by package and class. Their other fields are the record of the run, or the transport's."""
TYPED_REPLY = "Returning structured response:"
"""How LangChain repeats a typed answer in a tool's message."""
_ASIDE_TAG = re.compile(r"</?aside>")
_LABEL = re.compile(r"[\w.-]+", re.ASCII)
"""A name that says nothing while its field is empty. Any other may be a sentence."""
_EMPTY: tuple[object, ...] = (None, "", [], {})
_OF_A_MESSAGE = {"role", "content", "refusal", "tool_calls", "id", "name", "annotations", "reasoning_content", "usage"}


def read(value: object, edit: Callable[[str], Any] | None = None, asked: str = "") -> Answer:
    """A text as it is, and a record as JSON of every field but one that only repeats what was `asked`."""
    if isinstance(value, str) and not _is_reply(value):
        return Answer(str(value), edit=edit or str)
    if isinstance(value, list) and mixed.spell_a_text(value):
        return read_stream(value)._replace(edit=edit)
    walk = _Shown()
    shown = walk.plain(value)
    if isinstance(shown, str) and _is_reply(shown):
        shown, edit = walk.plain(parsed(shown)), None
    if isinstance(shown, dict):
        shown = _of_record(shown, asked)
    return Answer(walk.text(shown), walk.gap, edit)


def as_shown(value: object) -> Any:
    """A value in JSON's types, with a model's reply as its words."""
    return _Shown().plain(value)


def read_stream(items: Sequence[object], edit: Callable[[str], Any] | None = None) -> Answer:
    """The text that the items spell. `edit` gives the items to stream in their place."""
    kept, beside = mixed.untangled(items)
    kept = mixed.without_repeats(kept)
    if all(isinstance(item, bytes) for item in kept):  # A character may be split between two.
        (raw, gap), others = capture(b"".join(kept)), list[str]()
    else:
        raw, others, gap = _spelled(kept)
    said = events.text_of(raw)
    is_text = said == raw and all(isinstance(item, str) for item in items)
    if said and not events.is_stream("".join(others)):
        labels = {line: found for line in others if (found := events.labels(line)) is not None}
        others = [line for line in others if line not in labels]
        beside += [label for found in labels.values() for label in found]
    whole = "\n\n".join(filter(None, (said, events.text_of("".join(others)))))
    return with_asides(Answer(whole, gap, edit or (_as_one_item if is_text else None)), beside)


def _spelled(items: Sequence[object]) -> tuple[str, list[str], str]:
    """The joined text, the other items as a line each, and the gap. Those never come in the middle of a sentence."""
    reply, walk, others = replies.Reply(), _Shown(), []
    for item in items:
        if isinstance(item, bytes):
            reply.take(capture(item).text)
        elif not reply.take(item):
            others.append(f"{walk.text(walk.plain(item))}\n")
    said, gap = reply.words
    return said, others, gap or walk.gap


def with_asides(answer: Answer, beside: Iterable[str]) -> Answer:
    """Adds what the caller gets beside the answer. It is checked as working is: a plan or a guess does not block."""
    added = [words for words in dict.fromkeys(map(str.strip, beside)) if words not in answer.text]
    if not added:
        return answer
    aside = "<aside>\n" + "\n\n".join(added) + "\n</aside>"
    return answer._replace(text=f"{answer.text}\n\n{aside}" if answer.text else aside, asides=aside)


def without_tags(reading: str) -> str:
    """For a reading that becomes an aside of another."""
    return _ASIDE_TAG.sub("", reading)


def _is_reply(written: str) -> bool:
    """Whether it is a model's whole response, as JSON."""
    return written.startswith("{") and providers.api_of(mapping(parsed(written))) is not None


def _as_one_item(edited: str) -> list[str]:
    return [edited]


def _of_record(fields: dict[str, Any], asked: str) -> object:
    kept = {name: value for name, value in fields.items() if value not in _EMPTY}
    if len(kept) > 1:
        kept = {name: value for name, value in kept.items() if value != asked or name in ANSWER_FIELDS}
    if isinstance(kept.get("messages"), _LastReply):
        last = kept.pop("messages")
        if parsed(last) not in kept.values() and not last.startswith(TYPED_REPLY):
            kept = {"reply" if "answer" in kept else "answer": last, **kept}
    empty = {name: value for name, value in fields.items() if value in _EMPTY and name != "messages"}
    if len(kept) == 1 and next(iter(kept)) in ANSWER_FIELDS and all(map(_LABEL.fullmatch, empty)):
        return next(iter(kept.values()))
    return {**kept, **empty} if kept else fields


class _LastReply(str):
    """What stands for a conversation."""

    __slots__ = ()


class _Shown(Walk):
    """Opens every field. A model's reply becomes its words, and a conversation those of its last reply."""

    opens_hidden = True

    def open(self, value: Any) -> Any:
        for kind in type(value).__mro__:
            if output := _OUTPUTS.get((kind.__module__.partition(".")[0], kind.__name__)):
                return self.plain(getattr(value, output))
        if isinstance(value, list | tuple) and value and (last := self._last_reply(value)) is not None:
            return _LastReply(last)
        reply = replies.Reply()
        if isinstance(value, str) or not (reply.take_all(value) or reply.take(value)):
            return self._with_excluded(value, super().open(value))
        said, gap = reply.words
        self.gap = self.gap or gap
        if reply.api is None and isinstance(value, Mapping) and (added := value.keys() - _OF_A_MESSAGE):
            return {"answer": said, **{str(name): self.plain(value[name]) for name in value if name in added}}
        return said

    def _with_excluded(self, value: Any, opened: Any) -> Any:
        """A field that a Pydantic model keeps out of its dump is still the caller's to read."""
        declared = getattr(type(value), "model_fields", {})
        excluded = {name: getattr(value, name) for name, field in declared.items() if field.exclude}
        return {**opened, **self.plain(excluded)} if excluded else opened

    def _last_reply(self, history: Sequence[Any]) -> str | None:
        if hasattr(history[-1], "is_final_response"):  # ADK's events.
            shown = (value for event in adk.answering(history) for value in adk.shown(event))
            return "\n\n".join(dict.fromkeys(text(self.plain(value)) for value in shown))
        if not replies.is_conversation(history):
            return None
        listed = as_data(history)
        if not all(map(_is_turn, listed)):
            return None  # Records that happen to have a role.
        start = len(listed)
        while start and messages.read(listed[start - 1]).role == "assistant":
            start -= 1
        if start < len(listed):
            said, gap = words.of_items(listed[start:])
            self.gap = self.gap or gap
            return said
        return "\n".join(result.text for result in messages.read(listed[-1]).results) or None

    def other(self, value: Any) -> Any:
        """An object's own `str` or `repr` may leave out some of its fields. A property's field counts too."""
        shown = super().other(value)
        kind: Any = type(value)
        fields = {
            name.lstrip("_"): item
            for name, item in getattr(value, "__dict__", {}).items()
            if not name.startswith("_") or isinstance(getattr(kind, name.lstrip("_"), None), property)
        }
        if not fields or hasattr(value, "to_csv"):
            return shown
        opened = self.plain(fields)
        is_own_text = kind.__str__ is not object.__str__ and shown not in opened.values()
        return {"text": shown, **opened} if is_own_text else opened


def _is_turn(raw: object) -> bool:
    return messages.is_message(raw) and any(name in raw for name in ("content", "parts", "tool_calls", "type"))  # type: ignore[operator]
