"""What counts as evidence: a result's pieces, less failures and less the agent's own words coming back."""

import re
from collections.abc import Iterator
from dataclasses import replace

from drift_otel.engine.evidence import pieces
from drift_otel.engine.evidence.pieces import Piece
from drift_otel.model.run import Step
from drift_otel.model.tools import argument_text, effect, looks_outside
from drift_otel.text import sentences
from drift_otel.text.lexicon import pattern
from drift_otel.text.words import URL, is_number, term_set, terms, tokens

_QUOTED = re.compile(r"""(?<!\w)['"“‘`](?=([^'"“”‘’`]{3,600})['"”’`])""")
_ERROR_OBJECT = re.compile(
    r"""\s*\{[^{}]{0,300}?["'](?:error|errors)["']\s*:\s*(?:["'][^"']|\{\s*["']|\[\s*["'{]|true)"""
)
_YES_NO_OPENING = re.compile(r"(?:is|are|was|were|do|does|did|has|have|had|can|could|will|would) ", re.IGNORECASE)
_LONGEST_FAILURE = 2000
"""A longer result is a page that happens to open with such words."""


def gap_in(step: Step) -> str:
    """What a result says is missing from it."""
    if step.kind == "tool" and pattern("redacted").match(step.output):
        return "its result was redacted"
    return "its result was cut short" if step.kind == "tool" and pattern("cut_short").search(step.output[-200:]) else ""


def is_failure(step: Step) -> bool:
    """An error, also one that was returned as a success. A look-up that came back empty is one too."""
    text = step.output
    if step.error:
        return True
    if not text.strip() or text.strip() in ("None", "null"):
        return effect(step) not in ("write", "compute")
    if len(text) >= _LONGEST_FAILURE:
        return False
    if effect(step) != "write" and pattern("lookup_tool").search(step.name) and not pattern("failure").match(text):
        return bool(_ERROR_OBJECT.match(text))  # A status that was looked up is the record's, and not the call's.
    return bool(pattern("failure").match(text.strip()) or _ERROR_OBJECT.match(text) or pattern("failed").search(text))


class OwnWords:
    """What the agents have written so far, to recognise when a tool hands it back."""

    def __init__(self) -> None:
        self._written: set[tuple[str, ...]] = set()
        self._asked: set[str] = set()

    def add(self, step: Step) -> None:
        """Remembers a sub-agent's report, or text that the agent gave a tool to keep."""
        texts = [step.output] if step.kind == "handoff" else [step.input, *_QUOTED.findall(argument_text(step.input))]
        for piece in (piece for text in texts for piece in pieces.cut(text)):
            for said in (piece.text, *(field.value for field in piece.fields)):
                if len(words := tuple(tokens(said))) > 3 or (step.kind == "handoff" and said is piece.text):
                    self._written.add(words)

    def evidence_in(self, step: Step) -> Iterator[tuple[Piece, list[str]]]:
        """The pieces of a step's output that are not the agent's own words, each with its terms."""
        echo = _Echo(step) if step.kind == "tool" else None
        for piece in pieces.cut(step.output):
            text = piece.text
            if piece.fields and echo:
                kept = tuple(f for f in piece.fields if not self._is_own(f.value, piece, echo, is_value=True))
                if len(kept) < len(piece.fields):
                    piece = replace(piece, text=pieces.record_text(kept), fields=kept)
            found = terms(URL.sub(" ", piece.text))
            if step.kind == "user" and asks(text):
                self._asked.update(found)
            if not found or (not piece.fields and self._is_question(text, found)):
                continue
            if piece.fields or not echo or not self._is_own(text, piece, echo, is_value=False):
                yield piece, found

    def _is_question(self, text: str, found: list[str]) -> bool:
        """A question is no evidence for what it suggests, even where a page repeats it."""
        return is_yes_no_question(text) or (asks(text) and self._asked.issuperset(found))

    def _is_own(self, text: str, piece: Piece, echo: "_Echo", *, is_value: bool) -> bool:
        if is_value and len(text) < 12:
            return False
        said, has_address = tokens(text), bool(piece.document.url)
        if tuple(said) in self._written and not (has_address or looks_outside(echo.step.name)):
            return True
        if is_value:
            found = terms(text)
            repeats = len(found) > 2 and not has_address and echo.effect != "write" and echo.repeats(said, found)
            return (repeats and len(said) > 4) or is_yes_no_question(text)
        found = terms(URL.sub(" ", text))
        if echo.repeats(said, found) and (echo.effect == "compute" or (len(found) > 1 and not has_address)):
            return True
        return echo.wraps(text, said) or echo.heads_results(found) or (len(text) < 200 and _is_notice(text, echo.step))


class _Echo:
    """A call's arguments, to recognise them in its result."""

    def __init__(self, step: Step) -> None:
        sent = argument_text(step.input)
        self.step, self.effect = step, effect(step)
        self._terms, self._words = set(terms(sent)), " ".join(tokens(sent))
        literals = (" ".join(tokens(text)) for text in _QUOTED.findall(sent) or [sent])
        self._literals = [text for text in literals if len(terms(text)) > 1][:50]

    def repeats(self, said: list[str], found: list[str]) -> bool:
        """Code and models can put what they were given in other words. A search or a page can only repeat it."""
        return self._terms.issuperset(found) and (
            self.effect in ("compute", "opinion") or " ".join(said) in self._words
        )

    def heads_results(self, found: list[str]) -> bool:
        """Whether a line is the query under a search page's label, as in "Title: <query> - Search"."""
        if len(self._terms.intersection(found)) < 3:
            return False
        own = {term for term in found if term not in self._terms}
        words = {term for term in own if not is_number(term)}
        return bool(words) and words <= term_set("search_page") and (own == words or "result" in words)

    def wraps(self, text: str, said: list[str]) -> bool:
        """Whether the text is an argument inside a little wrapping, as in "Results for 'X'" or "stdout: ['X']"."""
        words, is_code = " ".join(said), self.effect == "compute"
        for literal in self._literals:
            if literal in words:
                around = words.replace(literal, " ")
                if is_code and not any(c.isdigit() for c in around) and len(literal.split()) > 3:
                    return True
                if not is_code and len(around) < 80 and pattern("echo_line").search(text):
                    return True
        return False


def asks(sentence: str) -> bool:
    """Whether a user's sentence is a request. Its premises then support themselves, but never the answer."""
    return sentences.is_question(sentence) or pattern("request").match(sentence) is not None


def is_yes_no_question(sentence: str) -> bool:
    return sentence.endswith("?") and _YES_NO_OPENING.match(sentence) is not None


def premises(question: str) -> str:
    """The part of a prompt that poses the task, without the instructions around it."""
    text = re.split(r"(?i)\b(?:question|task)\s*:\s*", question)[-1].strip() or question
    ends = [end for _, end in sentences.spans(text[:4000]) if sentences.is_question(text[:end])]
    return text if len(text) < 400 or not ends else text[: ends[-1]]


def _is_notice(line: str, step: Step) -> bool:
    return bool(pattern("paging").fullmatch(line) or (pattern("failure").match(line) and not is_failure(step)))
