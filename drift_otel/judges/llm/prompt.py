"""Requests and replies. Our instructions are the system message; all of a run's text is JSON data in the other."""

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError

Reply = TypeVar("Reply", bound=BaseModel)
Item = TypeVar("Item")
Json = dict[str, Any]

_CONTROL_TOKEN = re.compile(r"<(?=[/|｜]|[A-Za-z_]+>)|\[(?=/?[A-Z_]{3,}\])")
"""Some servers read "<|im_end|>" or "[INST]" in a message as the end of that message."""
_THOUGHTS = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)
_MOST_STARTS = 20


class BadReply(Exception):
    """The model answered, but not usably. The message is a clause that names no text of the run or the reply."""


@dataclass(frozen=True, slots=True)
class Request(Generic[Reply]):
    stage: str
    """The name of its file in `prompts/`."""
    data: Json
    reply_type: type[Reply]
    lacks: Callable[[Reply], str] = lambda _: ""
    """What a well-formed reply left out, as a clause. It is asked for once more."""
    items: tuple[int, int] | None = None
    """The least and most entries in the reply's list. A small model otherwise goes on inventing entries."""

    @property
    def schema(self) -> Json:
        whole = _schema(self.reply_type)
        bounds = {"minItems": self.items[0], "maxItems": self.items[1]} if self.items else {}
        return {**whole, "properties": {name: field | bounds for name, field in whole["properties"].items()}}

    def messages(self, complaint: str = "") -> list[Json]:
        again = _text("again").format(complaint=complaint) if complaint else ""
        common = _text("common").format(shape=_shape(self.schema))
        faults = _text("faults") if '"fault"' in common else ""
        instructions = "\n\n".join(filter(None, (_text(self.stage), faults, common, again)))
        return [{"role": "system", "content": instructions}, {"role": "user", "content": encode(self.data)}]

    def parse(self, content: str) -> Reply:
        """Takes the JSON object from among any thoughts, fences or remarks. Two that differ are no reply: one of them
        may be quoted from a page.
        """
        text, decoder = _THOUGHTS.sub("", content), json.JSONDecoder(strict=False)
        found: list[Reply] = []
        problem, end = "it held no complete JSON object", 0
        for _ in range(_MOST_STARTS):
            if (start := text.find("{", end)) < 0:
                break
            try:
                value, end = decoder.raw_decode(text, start)
                found.append(self.reply_type.model_validate(value))
            except ValidationError as error:
                first = error.errors()[0]
                problem = f"its field {'.'.join(map(str, first['loc']))} was wrong ({first['msg']})"
            except (ValueError, RecursionError):
                end = start + 1
        if not found or any(other != found[0] for other in found):
            raise BadReply("it held more than one JSON object" if found else problem)
        return found[0]


def encode(data: object) -> str:
    text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    return _CONTROL_TOKEN.sub(lambda match: f"\\u{ord(match.group()):04x}", text)


def size(data: object) -> int:
    """In bytes, which follow tokens more closely than characters do across scripts."""
    return len(encode(data).encode())


def parts(items: Iterable[Item], room: int, weigh: Callable[[Item], int] = size) -> list[list[Item]]:
    """The items in order, in as few lists as keep each within `room`. There is always one."""
    found: list[list[Item]] = [[]]
    used = 0
    for item in items:
        weight = weigh(item)
        if found[-1] and used + weight > room:
            found.append([])
            used = 0
        found[-1].append(item)
        used += weight
    return found


@cache
def _schema(reply_type: type[BaseModel]) -> Json:
    """A strict JSON schema without references, which llama.cpp mishandles."""
    whole = reply_type.model_json_schema()

    def flat(node: Json) -> Json:
        node = whole["$defs"][node["$ref"].rpartition("/")[2]] if "$ref" in node else node
        if node["type"] == "object":
            fields = {name: flat(field) for name, field in node["properties"].items()}
            return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
        if node["type"] == "array":
            node = {**node, "items": flat(node["items"])}
        return {key: node[key] for key in ("type", "enum", "items", "maxItems") if key in node}

    return flat(whole)


def _shape(node: Json) -> str:
    """The schema in short, as some servers enforce it without showing it to the model."""
    if node["type"] == "object":
        return "{" + ", ".join(f'"{name}": {_shape(field)}' for name, field in node["properties"].items()) + "}"
    if node["type"] == "array":
        return f"[{_shape(node['items'])}]"
    return '"' + "|".join(node["enum"]) + '"' if "enum" in node else str(node["type"])


@cache
def _text(name: str) -> str:
    return files(__package__).joinpath("prompts", f"{name}.txt").read_text(encoding="utf-8").strip()
