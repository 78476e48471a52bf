"""A delivered text, sentence by sentence: what each says, what it refers to, and which is the bare answer."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from drift_otel.text import literals, markdown
from drift_otel.text.lexicon import pattern, word_set
from drift_otel.text.markdown import Form, Sentence
from drift_otel.text.words import URL, has_cjk, spell_out

_WORKING = re.compile(
    r"<(think|thinking|tool_call|tool_result|tool_response|use_mcp_tool|function_results?)>.*?(?:</\1>|(?=<answer>)|\Z)",
    re.DOTALL,
)
_MARKED = re.compile(
    r"<answer>((?:(?!<answer>).){0,200000}?)(?:</answer>|\Z)|\\boxed\{((?:[^{}]|\{[^{}]{0,500}\}){0,200000})\}"
    r"|^[#* ]{0,8}(?:final|the) answer(?: is)?[* ]{0,4}(?::|$)[*\s]{0,8}(?!\\boxed)([^\n]{1,2000})",
    re.DOTALL | re.IGNORECASE | re.MULTILINE,
)
_LATEX = re.compile(r"\\(?:text|mathrm)\{([^{}]*)\}|\\(?=\W)")
_FENCED_DATA = re.compile(r"\s*```(?:json)?\n(?=\s*[{\[])")
_DOI = re.compile(r"(?<![\w/.])10\.\d{4,9}/[^\s\"<>\])]*[^\s\"<>\]).,;]")
_MARK = re.compile(r"\s?[\[【]\^?(\d{1,3}(?:\s?[,，]\s?\d{1,3})*)[\]】](?!\()")
_LISTED = re.compile(r"^\W{0,4}\[?\^?(\d{1,3})[\].:)]{1,2}[^\n]{0,300}?(https?://\S+)", re.MULTILINE)
_SOURCE_LINK = re.compile(
    r"\s?\((?:\w+: ?)?(?:\[[^\[\]]{0,300}\]\([^()\s]{1,2000}\)[,; ]{0,2})+\)|\[\d{1,3}\]\([^()\s]+\)"
)
_CLAUSE = re.compile(
    r"[# ]*(?:[A-Z][\w&'’-]* ){1,4}(?:[a-z]+ )?"
    r"(?:[a-z]{2,}(?:ed|[^s]s)|built|came|won|made|wrote|led) (?!of |and |or )\S"
)
_LONGEST_BARE = 12
"""Words in an answer that still needs its question to mean anything."""


@dataclass(frozen=True, slots=True)
class Part:
    start: int
    end: int
    text: str
    """Empty where there is nothing to check: markup, code, a table's header, a model's working."""
    form: Form = "prose"
    context: str = ""
    urls: tuple[str, ...] = ()
    references: tuple[str, ...] = ()
    is_bare: bool = False


def read(text: str) -> list[Part]:
    """The parts are in order, do not overlap, and cover every letter and digit."""
    visible = _WORKING.sub(lambda working: _blank(working.group()), text)
    parts: list[Part] = []
    if marks := list(_MARKED.finditer(visible)):
        (first, last), (start, end) = marks[-1].span(), marks[-1].span(marks[-1].lastindex or 0)
        kept = visible[start:end]
        if "\n" not in kept.strip() and is_bare(said := markdown.plain(_LATEX.sub(r"\1", kept).strip())):
            parts, kept = [Part(first, last, said, is_bare=True)], _blank(kept)
        visible = visible[:first] + _blank(visible[first:start]) + kept + _blank(visible[end:last]) + visible[last:]
    found = list(_data(visible)) or list(_prose(visible))
    if not parts and len(said_parts := [part for part in found if part.text]) == 1:
        only = said_parts[0]
        found = [replace(p, is_bare=True) if p is only and p.form != "row" and is_bare(p.text) else p for p in found]
    return _completed(text, sorted([*parts, *found], key=lambda part: part.start))


def is_bare(text: str) -> bool:
    """Whether text is a name, a figure or a phrase, and not a sentence."""
    if has_cjk(text):
        return len(text) <= 12 and "。" not in text
    words = re.sub(r"\([^()]*\)", "", text[:2000]).split()
    if not text or text.endswith(("?", "!", ":")) or pattern("refusal").search(text[:300]):
        return False
    if pattern("verb").search(" ".join(w for w in words if w.islower())) or _CLAUSE.match(text):
        return False
    return len(words) <= (4 if text.endswith(".") else 2 * _LONGEST_BARE if "," in text else _LONGEST_BARE)


def _prose(text: str) -> Iterator[Part]:
    listed = {number: url.group() for number, link in _LISTED.findall(text) if (url := URL.match(link))}
    return (_part(text, sentence, listed) for sentence in markdown.read(text))


def _part(text: str, sentence: Sentence, listed: dict[str, str]) -> Part:
    if sentence.form in ("code", "header"):
        return Part(sentence.start, sentence.end, "", sentence.form)
    raw, said = text[sentence.start : sentence.end], sentence.text
    if _SOURCE_LINK.search(raw) and sentence.form != "row":
        said = markdown.plain(_SOURCE_LINK.sub("", raw))
    numbers = [number for mark in _MARK.findall(raw) for number in re.findall(r"\d+", mark)]
    urls = [*URL.findall(raw), *(f"https://doi.org/{doi}" for doi in _DOI.findall(raw))]
    urls += [listed[number] for number in numbers if number in listed]
    said = pattern("reference_mark").sub("", _MARK.sub("", URL.sub("", said)))
    said = re.sub(r"\s?(?:\(\s*(?:\w+:? )?\)|<>)|\s+(?=[.,]\s*$)", "", said).strip()
    context = _MARK.sub("", URL.sub("", sentence.context))
    references = tuple(dict.fromkeys(number for number in numbers if number not in listed))
    if not any(map(str.isalnum, said)):
        said = urls[0] if urls else ""
    return Part(sentence.start, sentence.end, said, sentence.form, context, tuple(dict.fromkeys(urls)), references)


def _data(text: str) -> Iterator[Part]:
    """A typed answer, a value a part. The short values beside a value say what it is of."""
    fence = _FENCED_DATA.match(text)
    start = fence.end() if fence else 0
    if not literals.OPENING.match(text[start : start + 200]):
        return
    root = literals.parse(text, start)
    if any(map(str.isalnum, text[root.end :])):
        return
    pending = [(root, "")]
    while pending:
        node, context = pending.pop()
        for child in node.children:
            key = spell_out(child.key)
            if child.value is None:
                pending.append((child, f"{context} {key}:".strip() if key else context))
            elif child.key.lower() in word_set("own_keys") or not child.value.strip():
                yield Part(child.start, child.end, "", "row", urls=tuple(URL.findall(child.value)))
            elif len(child.value) > 200 and child.end - child.value_start - 1 == len(child.value):
                for part in _prose(child.value):
                    yield replace(part, start=child.value_start + part.start, end=child.value_start + part.end)
            else:
                said = f"{key}: {child.value}" if key else child.value
                yield Part(child.start, child.end, said, "row", context, tuple(URL.findall(child.value)))
                if node.is_object and child is node.children[0] and len(said) < 80:
                    context = f"{context} {said}.".strip()


def _completed(text: str, parts: list[Part]) -> list[Part]:
    """With a part for any words between the others."""
    whole, position = [], 0
    for part in [*parts, Part(len(text), len(text), "")]:
        between = text[position : part.start]
        if any(map(str.isalnum, between)):
            start = position + len(between) - len(between.lstrip())
            whole.append(Part(start, start + len(between.strip()), ""))
        whole.append(part)
        position = part.end
    return whole[:-1]


def _blank(text: str) -> str:
    return "\n" * len(text)
