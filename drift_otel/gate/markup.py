"""Takes sentences out of Markdown together with their own markup, and checks that the rest reads as it did."""

import re
from collections.abc import Iterable, Iterator

from markdown_it import MarkdownIt

from drift_otel.text import markdown

Stretch = tuple[int, int]

_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_NUMBER = re.compile(r"\d{1,3}[.)] +")
_OPENING = re.compile(r"(?:[ \t]*(?:>|#{1,6} |[-+*•] |\d{1,3}[.)] ))*[ \t]*")
_MARKS = re.compile(r"(?:[ \t]*[\[【]\^?\d{1,3}(?:, ?\d{1,3})*[\]】](?:\([^()\s]+\))?)*")
_SPACES = re.compile(r"[ \t]*")
_LINE_END = re.compile(r"[ \t]*(?:\r?\n|\Z)")
_UNDERLINE = re.compile(r"[ \t>]*(?:=+|-{3,}|(?=[ \t:-]*\|)[ \t|:-]*-[ \t|:-]*)[ \t]*(?:\r?\n|\Z)")
"""Of a heading or of a table's header."""
_BLANK_LINE = re.compile(r"[ \t>]*\r?\n")
_ENTRY = re.compile(r"^[-* ]{0,4}\[\^?(\d{1,3})\]", re.MULTILINE)


def stretches(text: str, sentences: Iterable[Stretch]) -> list[Stretch]:
    """What to remove, in order: each sentence with its references, its spacing, and its line if it had one.

    A sentence in a fence takes the whole fence with it.
    """
    fences = [fence for fence in markdown.fences(text) if not fence.is_formula]
    prose, whole = [], set()
    for start, end in sentences:
        if fence := markdown.fence_around(start + 1, fences):
            whole.add((fence.start, fence.end))
        else:
            prose.append((start, _end(_MARKS, text, end)))
    in_lines = [_in_line(text, start, end) for start, end in _joined(prose, text, " \t")]
    lines = _joined(sorted([*in_lines, *whole]), text, "")
    return [_in_block(text, start, end) for start, end in _joined(lines, text, " \t\r\n", whole_lines=True)]


def without(text: str, removed: Iterable[Stretch]) -> str:
    kept, done = [], 0
    for start, end in removed:
        kept.append(text[done:start])
        done = max(done, end)
    return "".join([*kept, text[done:]])


def within(start: int, end: int, removed: Iterable[Stretch]) -> list[Stretch]:
    """Their parts between two offsets, counted from the first."""
    clipped = ((max(first, start) - start, min(last, end) - start) for first, last in removed)
    return [(first, last) for first, last in clipped if first < last]


def between(text: str, start: int, end: int, removed: Iterable[Stretch]) -> str:
    """What is left of the text between two offsets."""
    return without(text[start:end], within(start, end, removed))


def is_intact(before: str, after: str) -> bool:
    """Whether each character is in the same kind of place as it was, and no reference has lost its entry."""
    original = _placed(before)
    lost = set(_ENTRY.findall(before)) - set(_ENTRY.findall(after))
    return all(one in original for one in _placed(after)) and lost.isdisjoint(re.findall(r"\[\^?(\d+)\]", after))


def _joined(found: Iterable[Stretch], text: str, spacing: str, whole_lines: bool = False) -> list[Stretch]:
    """Stretches with only `spacing` between them become one."""
    joined: list[Stretch] = []
    for start, end in found:
        if joined and not text[joined[-1][1] : start].strip(spacing):
            first, last = joined[-1]
            if not whole_lines or (_is_lines(text, first, last) and _is_lines(text, start, end)):
                joined[-1] = first, max(last, end)
                continue
        joined.append((start, end))
    return joined


def _in_line(text: str, start: int, end: int) -> Stretch:
    line = text.rfind("\n", 0, start) + 1
    is_first = _end(_OPENING, text, line) >= start
    if is_first and _LINE_END.match(text, end):
        return line, _end(_UNDERLINE, text, _end(_LINE_END, text, end))
    start = _end(_NUMBER, text, start) if is_first else start
    for emphasis in ("**", "*", "_"):  # It may be shared with the sentence before or after.
        if text.count(emphasis, start, end) % 2 and text.startswith(emphasis, start):
            start += len(emphasis)
        elif text.count(emphasis, start, end) % 2 and text.endswith(emphasis, start, end):
            return len(text[:start].rstrip(" \t")), end - len(emphasis)
    if _LINE_END.match(text, end):
        return len(text[:start].rstrip(" \t")), end
    return start, _end(_SPACES, text, end)


def _in_block(text: str, start: int, end: int) -> Stretch:
    """Whole lines take the blank line that set them apart, and leave what a list needs in order to go on."""
    if not _is_lines(text, start, end):
        return start, end
    if end == len(text):
        ending = len(text) - len(text.rstrip("\r\n"))
        return len(text[:start].rstrip("\r\n")), end - ending
    above = text[text.rfind("\n", 0, max(0, start - 1)) + 1 : start]
    is_apart = not above.strip(" \t>\r\n")
    below = _end(_BLANK_LINE, text, end)
    line_break = len(text[:end].rstrip("\r\n"))
    indent, content = _end(_SPACES, text, start) - start, _end(_OPENING, text, start)
    if text[start:content].strip(" \t>#") and _end(_SPACES, text, below) - below > indent + 1:
        return (content, below + content - start) if text.startswith(" " * (content - start), below) else (start, end)
    if is_apart:
        return start, below
    # A list that does not start at 1 has to be set apart from the paragraph above it.
    is_numbered = _NUMBER.match(text, end) and text.startswith(("1. ", "1) "), start)
    return start, line_break if is_numbered else end


def _is_lines(text: str, start: int, end: int) -> bool:
    return text[start - 1 : start] in ("", "\n") and (end == len(text) or text[end - 1] == "\n")


def _end(pattern: re.Pattern[str], text: str, at: int) -> int:
    match = pattern.match(text, at)
    return match.end() if match else at


def _placed(text: str) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each character that a reader sees, with the elements around it."""
    around: list[str] = []
    for block in _MARKDOWN.parse(text):
        for token in block.children or [block]:
            if token.nesting > 0:
                around.append(token.tag)
            elif token.nesting < 0:
                around.pop()
            place = (*around, token.tag)
            yield from ((character, place) for character in token.content if not character.isspace())
