"""A stream that has more than text in it: other items between the pieces, or metadata in a tuple with each."""

from collections.abc import Sequence
from typing import Any

from drift_otel.conversation import messages
from drift_otel.live.values import replies
from drift_otel.live.values.capture import as_data
from drift_otel.providers import words
from drift_otel.text import events
from drift_otel.text.words import has_cjk


def untangled(items: Sequence[Any]) -> tuple[list[Any], list[str]]:
    """The items that make up the answer, and the texts that only come beside it."""
    items = [item for item in items if item is not None]
    if len(items) > 1:
        items[0] = _without_input(items[0])
    rows = [item for item in items if isinstance(item, tuple | list)]
    columns = list(zip(*rows, strict=True)) if len({len(row) for row in rows}) == 1 else []
    kept, beside = [item for item in items if not isinstance(item, tuple | list)], list[str]()
    if spoken := next(filter(_are_messages, columns), None):  # A framework's metadata is its ids and labels.
        beside += words.stray({"metadata": as_data([column for column in columns if column is not spoken])})
        beside += [result.text for message in spoken for result in _results(message)]
        return [*(message for message in spoken if not _results(message)), *kept], beside
    texts = [column for column in columns if _are_pieces(column, columns)]
    has_kinds = len(columns) == 2 and texts == columns[1:] and all(isinstance(kind, str) for kind in columns[0])
    if not texts or has_kinds:
        return items, []
    labels = (value for column in columns if column not in texts for value in column)
    for value in {repr(value): value for value in labels}.values():
        if isinstance(value, str):
            beside.append(value)
        elif not isinstance(value, int | float | None):  # A bare number is the piece's index or its probability.
            kept.append(value)
    return ["\n\n".join(map("".join, texts)), *kept], beside


def _without_input(item: Any) -> Any:
    """A graph's first state holds the conversation that it was given."""
    history = item.get("messages") if isinstance(item, dict) else None
    if history and replies.is_conversation(history) and messages.read(as_data(history[-1])).role == "user":
        return {name: value for name, value in item.items() if name != "messages"}
    return item


def _are_messages(column: Sequence[Any]) -> bool:
    return all(not isinstance(value, str) and (replies.Reply().take(value) or _results(value)) for value in column)


def _are_pieces(column: Sequence[Any], columns: Sequence[Sequence[Any]]) -> bool:
    """Whether the values at one place in the tuples spell a text, and are not those of rows of data."""
    if not all(isinstance(value, str) for value in column):
        return False
    if sum(map(events.is_torn, column)) > 1:
        return True
    varying = [other for other in columns if any(value != other[0] for value in other[:-1])]
    return varying == [column] and any(map(has_cjk, column))  # Such pieces have no spaces to show where they were cut.


def _results(message: object) -> list[messages.Result]:
    return messages.read(as_data(message)).results if replies.has_role(message) else []
