"""ShareGPT's conversations, as fine-tuning sets keep them: each turn has "from" and "value"."""

from collections.abc import Iterator

from drift_otel.conversation import chat, messages
from drift_otel.conversation.values import Json, first, mapping, sequence, text
from drift_otel.model.run import Run
from drift_otel.readers.formats import Format, each


def _turns(record: Json) -> list[Json]:
    return [mapping(turn) for turn in sequence(first(record, "conversations", "conversation"))]


def _recognises(record: Json) -> bool:
    return "messages" not in record and any({"from", "role"} & turn.keys() for turn in _turns(record))


def _runs(record: Json) -> Iterator[Run]:
    listed = [{"role": turn.get("from"), "content": turn.get("value"), **turn} for turn in _turns(record)]
    yield chat.run_of(text(record.get("id")), listed, messages.instructions(record))


FORMAT = Format("ShareGPT", _recognises, each(_runs))
