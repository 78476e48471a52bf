"""One request to a model's endpoint and its reply, as a conversation."""

import os
import threading
from collections import OrderedDict
from dataclasses import dataclass, replace
from typing import Any

from drift_otel.conversation import chat, messages
from drift_otel.conversation.messages import Message, Result
from drift_otel.conversation.values import Json, mapping, sequence, text
from drift_otel.live.capture import as_data
from drift_otel.model.run import Step

MOST_REMEMBERED = 30_000_000
"""Characters of earlier turns that are kept for requests which name them and do not repeat them."""

_FORGOTTEN = Message("tool", results=[Result("", "", "earlier turns", gap="the provider holds them and we do not")])


@dataclass(frozen=True, slots=True)
class _Turn:
    follows: str
    messages: list[Message]

    @property
    def size(self) -> int:
        return 1000 + sum(len(m.text) + sum(len(result.text) for result in m.results) for m in self.messages)


class _Memory:
    """Turns by their response's id. The least recently used are dropped."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._turns: OrderedDict[str, _Turn] = OrderedDict()
        self._size = 0
        self._lock = threading.Lock()

    def keep(self, key: str, turn: _Turn) -> None:
        with self._lock:
            old = self._turns.pop(key, None)
            self._turns[key] = turn
            self._size += turn.size - (old.size if old else 0)
            while self._size > MOST_REMEMBERED:
                self._size -= self._turns.popitem(last=False)[1].size

    def get(self, key: str) -> _Turn | None:
        with self._lock:
            if key in self._turns:
                self._turns.move_to_end(key)
            return self._turns.get(key)

    def up_to(self, key: str) -> list[Message]:
        turns: dict[str, _Turn] = {}
        while key and key not in turns and (turn := self.get(key)):
            turns[key], key = turn, turn.follows
        return [_FORGOTTEN] * bool(key) + [message for turn in reversed(turns.values()) for message in turn.messages]


_memory = _Memory()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_memory.clear)


def asks_for_tool(reply: list[Message]) -> bool:
    """Whether a call in it is left for the program to run. Those that the provider ran come with their results."""
    calls = sum(call.name not in messages.ANSWERING for message in reply for call in message.calls)
    return calls > sum(bool(result.call_id) for message in reply for result in message.results)


class Exchange:
    """Chat Completions and Messages send the whole conversation each time. Responses may send only what is new."""

    def __init__(self, body: Json, provider: str = "openai") -> None:
        self.body, self._provider = body, provider
        self._tools = sequence(body.get("tools") or body.get("functions"))
        self.model = text(body.get("model"))
        self._field = "messages" if "messages" in body else "input"
        sent = body.get(self._field)
        self._items = [{"role": "user", "content": sent}] if isinstance(sent, str) else sequence(as_data(sent))
        self._system = messages.instructions(body)
        self._thread = text(mapping(body.get("conversation")).get("id") or body.get("conversation"))
        latest = _memory.get(self._thread)
        self._follows = text(body.get("previous_response_id")) or (latest.follows if latest else self._thread)
        self._new = messages.readable(self._items)
        self.history = [*messages.readable(self._system), *_memory.up_to(self._follows), *self._new]
        self.reply: list[Message] = []
        self._is_paused = False

    @property
    def sent(self) -> list[object]:
        return [*self._system, *self._items]

    @property
    def uses_tools(self) -> bool:
        offered = self._tools or self.body.get("mcp_servers") or "web_search_options" in self.body
        return bool(offered) or any(m.results for m in (*self.history, *self.reply) if m is not _FORGOTTEN)

    @property
    def tool_names(self) -> list[object]:
        return [mapping(tool.get("function") or tool).get("name") for tool in map(mapping, self._tools)]

    def take(self, response: Json) -> None:
        self._tools = self._tools or sequence(response.get("tools"))  # Those of a stored prompt.
        self._is_paused = response.get("stop_reason") == "pause_turn"
        self.reply = messages.readable(messages.replies(response))
        if "web_search_options" in self.body:
            hosted = Result("", "", "web_search", gap=messages.HOSTED)
            self.reply.insert(0, Message("tool", results=[hosted]))
        if self._field == "input" and self.body.get("store") is not False and (key := text(response.get("id"))):
            _memory.keep(key, _Turn(self._follows, [*self._new, *self.reply]))
            if self._thread:
                _memory.keep(self._thread, _Turn(key, []))

    def steps(self) -> list[Step]:
        """The conversation so far. It ends with an answer if the model has replied and asks for no tool."""
        listed = ((str(index), message) for index, message in enumerate([*self.history, *self.reply]))
        steps = chat.Conversation().whole(listed)
        asks = self._is_paused or asks_for_tool(self.reply)
        if steps and steps[-1].kind == "answer" and (asks or not self.reply or not steps[-1].output.strip()):
            steps[-1] = replace(steps[-1], kind="llm")
        return steps

    def asking_again(self, answer: str, feedback: str) -> dict[str, Any]:
        """The body of a request for a better answer. The program runs the tools, so this one may call none."""
        added = [{"role": "assistant", "content": answer}, {"role": "user", "content": feedback}]
        turns = added[1:] if self._thread else [*self._items, *added]  # A conversation already holds the rest.
        none = {"type": "none"} if self._provider == "anthropic" else "none"
        choice = {"tool_choice": none} if self._tools and not self.body.get("functions") else {}
        choice |= {"function_call": "none"} if self.body.get("functions") else {}
        return {**self.body, self._field: turns, **choice}
