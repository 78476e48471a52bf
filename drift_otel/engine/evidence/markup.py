"""A source's text without its Markdown and HTML. Whatever may carry meaning stays."""

import html
import re

from drift_otel.text import dates, quantities
from drift_otel.text.lexicon import word_set
from drift_otel.text.words import spell_out

_LINK = re.compile(r"!?\[([^\[\]]{0,300})\]\((?:https?://|/|#)[^()\s]{0,2000}\)")
_ATTRIBUTE = re.compile(r"""\s+([\w:.-]{1,40})=(?:"([^"<>]{0,500})"|'([^'<>]{0,500})'|([^\s"'<>/]{1,100}))""")
_TAG = re.compile(rf"<(?P<closes>/)?(?P<name>[A-Za-z][\w:.-]{{0,40}})(?:{_ATTRIBUTE.pattern}){{0,20}} */?>")
_ENTITY = re.compile(r"&#?\w{1,30};")
_STRONG = re.compile(r"(?<![A-Za-z0-9)] )(?<![A-Za-z0-9)])\*\*|(?<=\w )\*\*(?=\S)|(?<=\S)\*\*(?![A-Za-z0-9(])")
_EMPHASIS = re.compile(r"(?<![\w*])([*_])([^\W_][^*_\n]{0,200})(?<=\S)\1(?![\w*])")
_MARKERS = re.compile(r"^(?:(?:#{1,6}|[*•-]|-{3,})\s+|-(?=[\u3040-\u9fff]))+|\s#+$|^[-=*_#\s]{3,}$")
_DOUBLED_QUOTE = re.compile(r'""\w|[\w.,!?]""')


def readable(text: str) -> str:
    if "](" in text:
        text = _LINK.sub(r"\1", text)
    if "<" in text:
        text = _TAG.sub(_words_of, text)
    if "&" in text:
        text = _ENTITY.sub(lambda entity: html.unescape(entity.group()), text)
    if "*" in text or "_" in text:
        text = _EMPHASIS.sub(r"\2", _STRONG.sub("", text))
    text = _MARKERS.sub("", " ".join(quantities.without_formula_marks(text).split()))
    if _DOUBLED_QUOTE.search(text):  # As CSV escapes them.
        text = text.replace('""', '"')
    return dates.spelled(text)


def leading_tag(line: str) -> tuple[int, dict[str, str]]:
    """The length and the attributes of the XML tag with which a line opens, if it has attributes."""
    tag = _TAG.match(line)
    attributes = _attributes(tag) if tag and tag["name"].lower() not in word_set("layout_tags") else {}
    return (tag.end() if tag and attributes else 0), attributes


def _words_of(tag: re.Match[str]) -> str:
    """HTML's layout goes. Any other element is data, and its name and attributes say what its text is."""
    name, attributes, text = tag["name"], _attributes(tag), tag.string
    if tag["closes"]:
        return "; " if name.lower() not in word_set("layout_tags") and _opens_element(text, tag.end()) else " "
    if text[tag.start() - 1 : tag.start()] == "`":
        return tag.group()
    if name.lower() in word_set("layout_tags"):
        return " ".join(["", *(value for key, value in attributes.items() if key in word_set("shown_attributes")), ""])
    described = ", ".join(f"{spell_out(key)}: {value}" for key, value in attributes.items())
    closing = text.find(f"</{name}>", tag.end(), tag.end() + 200)
    is_field = closing > 0 and text[closing - 1] not in ".!?。"
    if described:
        return f" {spell_out(name)} ({described}){':' if is_field else ''} "
    if is_field:
        return f" {spell_out(name)}: "
    # A tag that opens a text wraps it. One inside a sentence is a placeholder or a type, as in "List<string>".
    return " " if tag.start() == 0 or closing > 0 else tag.group()


def _opens_element(text: str, position: int) -> bool:
    following = _TAG.match(text, position + text.startswith(" ", position))
    return following is not None and not following["closes"]


def _attributes(tag: re.Match[str]) -> dict[str, str]:
    return {found[1]: found[2] or found[3] or found[4] or "" for found in _ATTRIBUTE.finditer(tag.group())}
