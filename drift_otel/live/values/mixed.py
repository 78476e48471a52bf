"""A stream that has more than text in it: other items between the pieces, or metadata in a tuple with each."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from drift_otel.conversation import messages
from drift_otel.live.values import replies
from drift_otel.live.values.capture import as_data
from drift_otel.providers import words
from drift_otel.text import events
from drift_otel.text.words import has_cjk

_GRAPH_MODES = ("values", "updates", "messages", "custom")
_GRAPH_TASK = re.compile(r"\S+:[0-9a-f-]{36}")


def untangled(items: Sequence[Any]) -> tuple[list[Any], list[str]]:
    """The items that make up the answer, and the texts that only come beside it."""
    items = _without_input([_unwrapped(item) for item in items if item is not None])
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
    return ["\n\n".join("".join(without_repeats(column)) for column in texts), *kept], beside


def spell_a_text(items: Sequence[Any]) -> bool:
    """Whether they are pieces of one text, and no list of values."""
    return all(isinstance(item, str) for item in items) and sum(map(events.is_torn, items)) > 1


def without_repeats(items: Sequence[Any]) -> list[Any]:
    """Only the last, if each is all the text so far, as Gradio wants it."""
    if len(items) < 3 or not all(isinstance(item, str) for item in items):
        return list(items)
    is_growing = all(later.startswith(earlier) for earlier, later in pairwise(items))
    return list(items[-1:] if is_growing and len(set(filter(None, items))) > 1 else items)


def _unwrapped(item: Any) -> Any:
    """An item of a graph's stream, without the names of its subgraph and its mode."""
    if isinstance(item, dict) and {"type", "ns", "data"} <= item.keys() <= {"type", "ns", "data", "interrupts"}:
        return item if item.get("interrupts") or item["type"] not in _GRAPH_MODES else item["data"]
    if not isinstance(item, tuple):
        return item
    rest = item
    if rest[1:] and isinstance(rest[0], tuple) and all(_GRAPH_TASK.fullmatch(str(task)) for task in rest[0]):
        rest = rest[1:]
    if len(rest) == 2 and isinstance(rest[0], str) and rest[0] in _GRAPH_MODES:
        rest = rest[1:]
    return rest[0] if len(rest) == 1 and rest is not item else item


def _without_input(items: list[Any]) -> list[Any]:
    """A graph's first states hold the conversation that it was given."""
    given = items[0].get("messages") if len(items) > 1 and isinstance(items[0], dict) else None
    if not (given and replies.is_conversation(given) and messages.read(as_data(given[-1])).role == "user"):
        return items
    return [
        {name: value for name, value in item.items() if name != "messages"}
        if isinstance(item, dict) and item.get("messages") == given
        else item
        for item in items
    ]


def _are_messages(column: Sequence[Any]) -> bool:
    return all(not isinstance(value, str) and (replies.Reply().take(value) or _results(value)) for value in column)


def _are_pieces(column: Sequence[Any], columns: Sequence[Sequence[Any]]) -> bool:
    """Whether the values at one place in the tuples spell a text, and are not those of rows of data."""
    if not all(isinstance(value, str) for value in column):
        return False
    if spell_a_text(column) or len(without_repeats(column)) < len(column):
        return True
    varying = [other for other in columns if any(value != other[0] for value in other[:-1])]
    return varying == [column] and any(map(has_cjk, column))  # Such pieces have no spaces to show where they were cut.


def _results(message: object) -> list[messages.Result]:
    return messages.read(as_data(message)).results if replies.has_role(message) else []
