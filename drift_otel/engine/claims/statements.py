"""The sentences of an agent's text that assert something, and the bare answer if it marks one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from drift_otel.engine.evidence import pieces
from drift_otel.text import sentences
from drift_otel.text.lexicon import pattern, word_set
from drift_otel.text.words import URL, content_terms, has_cjk, names

_ASIDE = re.compile(
    r"<(think|thinking|tool_call|tool_result|tool_response|use_mcp_tool|function_results?)>.*?(?:</\1>|(?=<answer>)|\Z)"
    r"|```.*?(?:```|\Z)",
    re.DOTALL,
)
_FENCED_DATA = re.compile(r"```(?:json|text|markdown|md)?\n((?:(?!```).)*)```", re.DOTALL)
_MARKED = re.compile(
    r"<answer>((?:(?!<answer>).){0,20000}?)(?:</answer>|\Z)|\\boxed\{((?:[^{}]|\{[^{}]{0,500}\}){0,2000})\}"
    r"|^[#* ]{0,8}(?:final|the) answer(?: is)?[* ]{0,4}(?::|$)[*\s]{0,8}(?!\\boxed)([^\n]{1,2000})",
    re.DOTALL | re.IGNORECASE | re.MULTILINE,
)
_BULLET = re.compile(r"^\s*(?:[-–*•+>]|\d{1,3}[.)]|step \d+\s*[:.])\s*", re.IGNORECASE)
_BOLD_HEADING = re.compile(r"^\*\*(?:[^\s*\d.:]{1,20} ?){1,3}\*\*(?=\n{1,2}(?:[-*•]|\d+\.) )", re.MULTILINE)
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
_LINK = re.compile(r"\(?\[([^\[\]]{0,300})\]\((https?://[^()\s]{1,2000})\)\)?")
_PRONOUN = re.compile(r"(?:He|She|It|They)\b(?!['’])|(His|Her|Its|Their)\b")
_EMPTY_IT = re.compile(r"It (?:is|was|can|may) \w+ (?:to|that)\b")
_OBJECT = re.compile(r" [a-z]+ (?:the )?[A-Z]")
_VERB = r"(?:is|are|was|were|ha[sd]|have|[a-z]+ed)\b"
_NOUN = re.compile(rf"(?: (?!{_VERB}|(?:also|then|first|later|who|which|that|\w+ly)\b)[a-z]+){{1,2}}(?= {_VERB})")
_CLAUSE = re.compile(
    r"[# ]*(?:[A-Z][\w&'’-]* ){1,4}(?:[a-z]+ )?"
    r"(?:[a-z]{2,}(?:ed|[^s]s)|built|came|won|made|wrote|led) (?!of |and |or )\S"
)
_CONTRAST = re.compile(r"[,;] (?:but|however,|though|although) |[;:] ")
_PRESENTING = re.compile(r"^(?:here|below) (?:is|are) |\b(?:the following|as follows)", re.IGNORECASE)
_LONGEST_ITEM = 3
_LONGEST_BARE = 12
"""Words in an answer that still needs its question to mean anything."""


@dataclass(frozen=True, slots=True)
class Statement:
    text: str
    urls: tuple[str, ...] = ()
    hedged: bool = False


@dataclass(frozen=True, slots=True)
class Reading:
    statements: list[Statement]
    marked: str | None
    """What the text singles out as its answer."""
    declines: bool
    """Whether it says that something could not be found."""


def read(text: str, topic: str = "") -> Reading:
    """`topic` is what a pronoun stands for until the text names a subject."""
    if fenced := _FENCED_DATA.fullmatch(text.strip()):
        text = fenced[1]
    visible = _ASIDE.sub("\n", text if "\n" in text.strip() else text.lstrip("# "))
    marks = list(_MARKED.finditer(visible))
    marked = None
    if marks:
        marked = re.sub(r"\\(?:text|mathrm)\{([^{}]*)\}|\\(?=\W)", r"\1", marks[-1][marks[-1].lastindex or 0])
        marked = marked.replace("**", "").strip() or None
        visible = _MARKED.sub("\n", visible)
    declines = pattern("refusal").search((marked or visible)[:20_000].replace("’", "'")) is not None
    return Reading(list(_resolved(_sentences(visible), topic)), marked, declines)


def is_bare(text: str) -> bool:
    """Whether text is a name, a figure or a phrase, and not a sentence."""
    if has_cjk(text):
        return len(text) <= 12 and "。" not in text
    words = re.sub(r"\([^()]*\)", "", text).split()
    if pattern("verb").search(" ".join(w for w in words if w.islower())) or "\n" in text or _CLAUSE.match(text):
        return False
    return len(words) <= (4 if text.endswith(".") else 2 * _LONGEST_BARE if "," in text else _LONGEST_BARE)


def asserts(sentence: str) -> bool:
    plain = sentence.replace("’", "'")
    if sentences.is_question(plain) or not content_terms(plain):
        return False
    return not any(pattern(kind).search(plain) for kind in ("narration", "refusal", "advice"))


def _sentences(text: str) -> Iterator[Statement]:
    if text.lstrip().startswith(("{", "[{")):
        said = (piece for piece in pieces.cut(text) if not (piece.field and word_set("own_keys") & {*piece.field.keys}))
        yield from (Statement(piece.text) for piece in said if asserts(piece.text))
        return
    for block in re.split(r"((?:^[ \t]*\|.*\n?)+)", text, flags=re.MULTILINE):
        if block.lstrip().startswith("|"):
            yield from (Statement(row.text) for row in pieces.cut(block) if row.text[0] != "|" and asserts(row.text))
            continue
        yield from (statement for sentence in _lines(block) for statement in _statement(sentence))


def _lines(block: str) -> Iterator[str]:
    """The sentences of prose and lists. An item that is only a name or a phrase is joined to the list's opening."""
    opening = ""
    for line in _BOLD_HEADING.sub("", block).replace("**", "").splitlines():
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        item = _BULLET.sub("", line).strip()
        found = sentences.split(item)
        if not _BULLET.match(line):
            opening = _opening(found[-1]) if item.endswith(":") else ""
        elif opening and len(item.split()) <= _LONGEST_ITEM and ":" not in item and is_bare(item) and asserts(item):
            found = [f"{opening} {item}"]
        yield from found


def _opening(sentence: str) -> str:
    opening = _PRESENTING.sub("", _without_lead_in(sentence))
    return opening if len(opening) < 100 and asserts(opening) and content_terms(opening) else ""


def _without_lead_in(text: str) -> str:
    while lead := pattern("lead_in").match(text):
        text = text[lead.end() :]
    return text


def _statement(sentence: str) -> Iterator[Statement]:
    urls = tuple(URL.findall(sentence))
    text = _LINK.sub(lambda link: "" if link.group().startswith("(") or link[1].isdigit() else link[1], sentence)
    text = pattern("reference_mark").sub("", re.sub(r"[(<]\s*(?:\w+:? )?[)>]", "", URL.sub("", text)))
    text = _without_lead_in(re.sub(r"\s+(?=[.,]\s*$)", "", text).strip())
    if text.endswith((":", "：")) and (not re.search(r"\d{2}", _YEAR.sub("", text)) or _PRESENTING.search(text)):
        return  # It introduces a list.
    if not asserts(text):
        # "I could not find the date, but X designed it" still says who designed it.
        text = next((part for part in _CONTRAST.split(text)[1:] if asserts(part) and len(part.split()) > 3), "")
    if text or urls:
        yield Statement(text[:1].upper() + text[1:], urls, pattern("hedge").search(text) is not None)


def _subject(sentence: str) -> str:
    """The name that opens a sentence, with its noun: "The Tessaly lighthouse" in "The Tessaly lighthouse was lit"."""
    for name in names(sentence)[:1]:
        if (start := sentence.find(name)) <= len("The "):
            noun = _NOUN.match(sentence, start + len(name))
            return sentence[: noun.end()] if noun else re.sub("['’]s$", "", name)
    return ""


def _resolved(found: Iterator[Statement], subject: str) -> Iterator[Statement]:
    """Gives an opening pronoun the last subject's name, and a line of addresses to the sentence before it."""
    ambiguous, held = False, None
    for statement in found:
        text = statement.text
        if not text:
            held = replace(held, urls=held.urls + statement.urls) if held else None
            continue
        if pronoun := _PRONOUN.match(text):
            if subject and not (text.startswith("It") and (ambiguous or _EMPTY_IT.match(text))):
                statement = replace(statement, text=subject + ("'s" if pronoun[1] else "") + text[pronoun.end() :])
        else:
            subject = _subject(text)
            # After "Ilse founded Orla", "it" is not Ilse.
            ambiguous = not text.startswith("The ") and bool(_OBJECT.match(text, len(subject)))
        if held:
            yield held
        held = statement
    if held:
        yield held
