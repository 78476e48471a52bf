"""One request to a model and its reply, as a conversation."""

import threading
from dataclasses import dataclass, replace

from cachetools import LRUCache

from drift_otel import forks
from drift_otel.conversation import chat, messages
from drift_otel.conversation.messages import Message, Result
from drift_otel.conversation.values import Json, mapping, sequence, text
from drift_otel.model.run import Step
from drift_otel.providers.api import Api

MOST_REMEMBERED = 30_000_000
"""Characters of earlier turns that are kept for requests which name them and do not repeat them."""

_FORGOTTEN = Result("", "", "earlier turns", gap="the provider holds them and we do not", is_unasked=True)


@dataclass(frozen=True, slots=True)
class _Turn:
    follows: str
    messages: list[Message]
    tool_names: list[object]

    def size(self) -> int:
        return 1000 + sum(len(m.text) + sum(len(result.text) for result in m.results) for m in self.messages)


class _Memory:
    """Turns by their reply's id. The least recently used are dropped."""

    def __init__(self) -> None:
        self.after_fork()
        forks.renew_in_child(self)

    def after_fork(self) -> None:
        self._turns: LRUCache[str, _Turn] = LRUCache(MOST_REMEMBERED, _Turn.size)
        self._lock = threading.Lock()

    def keep(self, key: str, turn: _Turn) -> None:
        with self._lock:
            self._turns.pop(key, None)
            if turn.size() <= MOST_REMEMBERED:
                self._turns[key] = turn

    def get(self, key: str) -> _Turn | None:
        with self._lock:
            return self._turns.get(key)

    def up_to(self, key: str) -> tuple[list[_Turn], bool]:
        """The turns that end with that one, and whether earlier ones are missing."""
        turns: dict[str, _Turn] = {}
        while key and key not in turns and (turn := self.get(key)):
            turns[key], key = turn, turn.follows
        return list(reversed(turns.values())), bool(key)


_memory = _Memory()


class Exchange:
    """A request may send the whole conversation, or only what is new since a reply that the provider holds."""

    def __init__(self, api: Api, request: Json) -> None:
        self.api, self.request, self.model = api, request, text(request.get("model"))
        sent = request.get(api.turns_field)
        self._items = [{"role": "user", "content": sent}] if isinstance(sent, str) else sequence(sent)
        self.sent = [*messages.instructions(request), *self._items]
        self._new = messages.readable(self.sent)

        self._conversation = text(mapping(request.get("conversation")).get("id") or request.get("conversation"))
        latest = _memory.get(self._conversation)
        self._follows = api.follows(request) or (latest.follows if latest else self._conversation)
        earlier, is_partial = _memory.up_to(self._follows)
        self.history = [Message("tool", results=[_FORGOTTEN])] if is_partial else []
        self.history += [message for turn in earlier for message in turn.messages] + self._new
        self.tool_names = _tool_names(request) or (earlier[-1].tool_names if earlier else [])
        # What came before a reply that we never saw may have used tools. A conversation that is new to us may be empty.
        self._may_hide_tools = is_partial and bool(api.follows(request) or latest)

        self.reply: Json = {}
        self.replied: list[Message] = []

    @property
    def uses_tools(self) -> bool:
        """Whether the conversation is an agent's."""
        if self.tool_names or self._may_hide_tools or self.request.get("mcp_servers") or self._searches_web:
            return True
        results = (result for message in (*self.history, *self.replied) for result in message.results)
        return any(result is not _FORGOTTEN and not result.gap.startswith(messages.UNKNOWN) for result in results)

    @property
    def _searches_web(self) -> bool:
        return "web_search_options" in self.request

    def take(self, reply: Json) -> None:
        """`reply` is as `Api.gather` gives it."""
        self.reply = reply
        self.tool_names = self.tool_names or _tool_names(reply)  # Those of a stored prompt.
        self.replied = [message for choice in self.api.choices(reply) for message in messages.readable(choice)]
        if self._searches_web:
            hosted = Result("", "", "web_search", gap=messages.HOSTED, is_unasked=True)
            self.replied.insert(0, Message("tool", results=[hosted]))
        if self.api.is_stored(self.request) and (key := text(reply.get("id"))):
            _memory.keep(key, _Turn(self._follows, [*self._new, *self.replied], self.tool_names))
            if self._conversation:
                _memory.keep(self._conversation, _Turn(key, [], []))

    def steps(self) -> list[Step]:
        """The conversation so far, without the words of the reply."""
        listed = [(str(index), message) for index, message in enumerate(self.history)]
        listed += [(f"reply{index}", message) for index, message in enumerate(self.replied)]
        steps = [replace(s, kind="llm") if s.kind == "answer" else s for s in chat.Conversation().whole(listed)]
        return [step for step in steps if not (step.kind == "llm" and step.id.startswith("reply"))]

    def asking_again(self, answer: str, feedback: str) -> Json:
        """The request that puts feedback on the reply to the model."""
        return self.api.asking_again(self.request, self.reply, self._items, answer, feedback)

    @property
    def is_held_by_provider(self) -> bool:
        """Whether a reply becomes a turn of the conversation, whatever the next request says."""
        return bool(self._conversation or self.request.get("thread"))

    @property
    def is_call_forced(self) -> bool:
        """Whether the model had to call a tool. An answer can then come only as a call's arguments."""
        choice = self.request.get("tool_choice")
        kind = mapping(choice).get("mode") or mapping(choice).get("type") or choice
        return kind in ("required", "any", "tool", "function")

    @property
    def turns_sent(self) -> int:
        return len(self._items)


def _tool_names(body: Json) -> list[object]:
    return [mapping(tool.get("function") or tool).get("name") for tool in map(mapping, sequence(body.get("tools")))]
