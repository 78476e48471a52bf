"""How much of a text that is still being written is whole sentences, which no later word can change."""

import re

from drift_otel.text import markdown
from drift_otel.text.markdown import Sentence

ENDING = re.compile(r"[.!?。！？；।\n]")
"""No sentence is finished without one of these."""

_TYPED = re.compile(r'\s*(?:\{|\[\s*["\'{\[]|<\?xml|```json)')
_TAG = re.compile(r"<(think|thinking|reasoning|aside|answer|tool_call|tool_result|tool_response|use_mcp_tool)>")
_WORD = re.compile(r"[^\W_]")
_CLOSED = re.compile(r"(?:(?<=[.!?。！？])[ \t]*\r?\n|[ \t]*\r?\n[ \t]*\r?\n)")


def finished(text: str) -> list[int]:
    """The end of each finished sentence, item, row or fence. A typed answer has none, as it is read as a whole."""
    if _TYPED.match(text):
        return []
    found, fences, limit = markdown.read(text), markdown.fences(text), _first_unclosed(text)
    ends = []
    for sentence, following in zip(found, [*found[1:], None], strict=False):
        if sentence.end > limit:
            break
        if fence := markdown.fence_around(sentence.end, fences):
            if not fence.is_closed:
                break
            if following is None or following.start >= fence.end:
                ends.append(fence.end)
        elif not _is_finished(text, sentence, following):
            break
        elif not markdown.runs_on(text, sentence.end):
            ends.append(sentence.end)
    return ends


def _first_unclosed(text: str) -> int:
    """Where a tag begins that decides how its contents are read."""
    tags = [tag.start() for tag in _TAG.finditer(text) if text.find(f"</{tag[1]}>", tag.end()) < 0]
    return min([len(text), *tags])


def _is_finished(text: str, sentence: Sentence, following: Sentence | None) -> bool:
    line_end = text.find("\n", sentence.end)
    if sentence.form in ("row", "heading"):
        return line_end >= 0
    if "|" in text[text.rfind("\n", 0, sentence.start) + 1 : line_end if line_end >= 0 else None]:
        return line_end >= 0 and "\n" in text[line_end + 1 :]  # The next line may make it a table's header.
    if markdown.pause(text, sentence.end) and not _WORD.search(text, sentence.end):
        return False
    closing = _CLOSED.match(text, sentence.end)
    if closing and (closing.group().count("\n") > 1 or markdown.is_ended(text[sentence.start : sentence.end])):
        return True
    opening = text[following.start : following.end] if following else ""
    if following and opening[:1].islower() and sentence.end <= line_end < following.start:
        return "\n" in text[following.start :]  # It may turn out to be the rest of a wrapped line.
    return any(map(str.isalnum, opening))
