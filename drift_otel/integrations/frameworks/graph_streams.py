"""What a graph's stream shows its caller on the way to the last state."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage

from drift_otel.live.values import answers


def words(items: Sequence[Any], options: Mapping[str, Any]) -> Iterator[str]:
    """Each streamed message, and what the nodes sent to their stream writer. `options` are those given to `stream`."""
    said: defaultdict[object, str] = defaultdict(str)
    written = []
    for mode, payload in (_opened(item, options) for item in items):
        if mode == "messages" and isinstance(message := payload[0], AIMessage):
            said[message.id] += message.text
        elif mode == "custom":
            written.append(payload)
    yield from said.values()
    if written:
        yield answers.without_tags(answers.read_stream(written).text)


def _opened(item: Any, options: Mapping[str, Any]) -> tuple[object, Any]:
    """An item's mode and payload."""
    mode = options.get("stream_mode")
    if options.get("version") == "v2":
        return item["type"], item["data"]
    if isinstance(mode, list):
        return item[-2], item[-1]
    return mode, item[-1] if options.get("subgraphs") else item
