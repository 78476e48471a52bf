"""JSON and Python reprs, read token by token so that each value keeps its place and a cut text gives all it holds."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

OPENING = re.compile(
    r"""\s*(?:[\[(]\s*)*(?:\{\s*(?:["'}]|\d+: )|\[\s*["'\]]|\[\((?=[\d'"])"""
    r"""|[A-Z]\w*\(\w+=|\w+=(?:None|True|False|\[|'))"""
)
ESCAPE = re.compile(
    r"\\u(?i:d[89ab][0-9a-f]{2})\\u(?i:d[c-f][0-9a-f]{2})|\\(?:u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|x[0-9a-fA-F]{2}|.)",
    re.DOTALL,
)
LONGEST_ESCAPE = 12
NULL = "unknown"
"""The value of a null, as it is read."""
BLANK = (None, "", NULL)

_TOKEN = re.compile(
    r"""\s*("(?:[^"\\]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+'|[{}\[\]:,=)]|[\w.]*+\(|-?\d[\d.eE+-]*+"""
    r"""|(?:true|false|null|True|False|None|NaN|nan)\b|\w++(?==))""",
    re.DOTALL,
)
_CUT_STRING = re.compile(r"""\s*(["'])((?:[^\\]|\\u\w{4}|\\[^u])*+)""", re.DOTALL)
_CONSTANTS = {"true": "yes", "false": "no", "null": NULL, "none": NULL, "nan": NULL}
_DEEPEST = 24
"""Values below this many levels are counted to the last of them."""


@dataclass(slots=True)
class Node:
    """A value. `start` is where its key begins, and `value_start` where a string's content does."""

    key: str
    start: int
    end: int
    value: str | None = None
    """None for an object or a list."""
    value_start: int = 0
    is_string: bool = False
    is_object: bool = False
    children: list["Node"] = field(default_factory=list)
    label: "Node | None" = None
    """Its key, as it stands in the text."""


def parse(text: str, position: int = 0) -> Node:
    """The values from `position` on, as the children of a node that ends where they do."""
    stack = [Node("", position, position)]
    too_deep, key = 0, None
    while token := _TOKEN.match(text, position):
        raw, parent, start = token[1], stack[-1], token.start(1)
        position = token.end()
        if raw in ":=":
            if parent.children and parent.children[-1].value is not None and key is None:
                key, parent.is_object = parent.children.pop(), True
        elif raw in "}])":
            key, parent.end = None, position
            if too_deep:
                too_deep -= 1
            elif len(stack) > 1:
                stack.pop()
                if len(stack) == 1 and not stack[0].is_object:
                    break
        elif raw != ",":
            node = Node(key.value or "" if key else "", key.start if key else start, position, label=key)
            key = None
            if raw[-1] not in "{[(":
                node.is_string, node.value_start = raw[0] in "\"'", start + 1
                node.value = _string(raw) if node.is_string else _CONSTANTS.get(raw.lower(), raw)
            elif len(stack) > _DEEPEST:
                too_deep += 1
                continue
            else:
                stack.append(node)
            parent.children.append(node)
    if len(stack) > 1 and (cut := _CUT_STRING.match(text, position)):
        value, position = _string(cut[1] + cut[2] + cut[1]), cut.end()
        name, start = (key.value or "", key.start) if key else ("", cut.start(1))
        stack[-1].children.append(Node(name, start, position, value, cut.start(2), is_string=True))
    for node in stack:
        node.end = position
    return stack[0]


def leaves(node: Node) -> Iterator[Node]:
    for child in node.children:
        if child.children:
            yield from leaves(child)
        else:
            yield child


def _string(raw: str) -> str:
    """Each escape becomes one character, so that an offset can be traced back to the text."""
    return ESCAPE.sub(_character, raw[1:-1]) if "\\" in raw else raw[1:-1]


def _character(escape: re.Match[str]) -> str:
    code = escape.group()[1:]
    if len(code) == 1:
        return {"n": "\n", "t": "\t", "r": "\r", "b": " ", "f": " "}.get(code, code)
    if "\\" in code:
        return str(json.loads(f'"{escape.group()}"'))
    point = int(code[1:], 16)
    return " " if 0xD800 <= point <= 0xDFFF or point > 0x10FFFF else chr(point)
