"""The model's words in a reply. An item, part or field that we do not know is read as text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from drift_otel.conversation import chat, messages
from drift_otel.conversation.messages import ANSWERING, Message
from drift_otel.conversation.values import Json, mapping, parsed, sequence, text
from drift_otel.text.words import has_cjk

_LABELS = ("type", "id", "item_id", "role", "status", "object")
_KNOWN_FIELDS = re.compile(
    r"content|text|output_text|audio|\w*tool_calls|tool_call_chunks|function_call"  # These are read elsewhere.
    r"|reasoning\w*|thinking\w*|annotations|citations|logprobs|parsed|instructions|name|user|model"
    r"|raw|additional_kwargs|response_metadata|provider_specific_fields"  # A framework's copy of the reply.
)


class Words(NamedTuple):
    text: str
    gap: str = ""


def of_items(items: Sequence[Json]) -> Words:
    """Of one alternative's messages or items."""
    if len(items) == 1 and _is_plain(items[0]):
        return Words(items[0]["content"])
    whole = messages.merged(messages.readable(items))
    said = [whole.preamble, whole.text]
    said += [_answer_in(call.arguments) for call in whole.calls if call.name in ANSWERING]
    said += [other for item in items for other in _unread(item) if other not in whole.text]
    return joined([*map(Words, said), Words("", whole.gap)])


def joined(pieces: Iterable[Words]) -> Words:
    """As paragraphs. A text that only repeats an earlier one is left out."""
    texts, gap = list[str](), ""
    for piece in pieces:
        gap = gap or piece.gap
        if piece.text.strip() and piece.text not in texts:
            texts.append(piece.text)
    return Words("\n\n".join(texts), gap)


def waits_for_tool(reply: Sequence[Message]) -> bool:
    """Whether a call in it is left for the program to run. Those that the provider ran come with their results."""
    whole = messages.merged(reply)
    if not whole.calls:
        return chat.answer_in(reply) is None  # It may have written a call out as text.
    answered = {result.call_id for result in whole.results}
    is_answer = any(call.name in ANSWERING for call in whole.calls)
    return not is_answer and any(call.id not in answered for call in whole.calls)


def stray(record: Json) -> list[str]:
    """Sentences in the fields that a provider has added to a known record. Its ids and labels are single words."""
    added = strings({name: value for name, value in record.items() if not _KNOWN_FIELDS.fullmatch(name)})
    return [value for value in added if len(value.split(None, 1)) > 1 or has_cjk(value)]


def strings(value: object) -> Iterator[str]:
    """Every text in a record of an unknown shape."""
    if isinstance(value, str):
        yield value
    for name, inner in mapping(value).items():
        if name not in _LABELS or len(text(inner).split(None, 1)) > 1:
            yield from strings(inner)
    for inner in sequence(value):
        yield from strings(inner)


def _is_plain(message: Json) -> bool:
    """Whether it is only a text, as most messages and chunks are."""
    has_more = any(value for name, value in message.items() if name not in ("role", "content", "type", "id"))
    return not has_more and "role" in message and isinstance(message.get("content"), str)


def _answer_in(arguments: str) -> str:
    named = mapping(parsed(arguments))
    return text(next(iter(named.values()))) if len(named) == 1 else arguments


def _unread(item: Json) -> Iterator[str]:
    """What `messages.read` leaves out of an item's text."""
    added = mapping(item.get("additional_kwargs"))  # LangChain's place for what its own fields do not hold.
    yield from strings([added.get("refusal"), mapping(added.get("audio")).get("transcript")])
    if not item.get("role"):
        yield from strings(item) if _is_unknown(item) else ()
        return
    yield from stray(item)
    for part in map(mapping, sequence(item.get("content"))):
        if _is_unknown({"role": "assistant", "content": [part]}):
            yield from strings(part)
        elif "text" in text(part.get("type")) or "transcript" in part:
            yield from stray(part)


def _is_unknown(item: Json) -> bool:
    read = messages.readable([item])
    return not read or any(result.gap.startswith(messages.UNKNOWN) for result in read[0].results)
