"""What counts as evidence: a result's pieces, less failures and less the agent's own words coming back."""

import re
from collections.abc import Iterator

from drift_otel.engine.evidence import pieces
from drift_otel.engine.evidence.pieces import Piece
from drift_otel.model.run import Step
from drift_otel.model.tools import argument_text, is_opinion, looks_outside, purpose
from drift_otel.text import sentences
from drift_otel.text.lexicon import pattern
from drift_otel.text.words import URL, is_number, term_set, terms, tokens

_QUOTED = re.compile(r"""(?<!\w)['"“‘`](?=([^'"“”‘’`]{3,600})['"”’`])""")
_ERROR_OBJECT = re.compile(r'\s*\{[^{}]{0,300}?"(?:error|errors)"\s*:\s*(?:"[^"]|\{\s*"|\[\s*["{]|true)')
_YES_NO_OPENING = re.compile(r"(?:is|are|was|were|do|does|did|has|have|had|can|could|will|would) ", re.IGNORECASE)
_LONGEST_FAILURE = 2000
"""A longer result is a page that happens to open with such words."""


def gap_in(step: Step) -> str:
    """What a result says is missing from it."""
    if step.kind == "tool" and pattern("redacted").match(step.output):
        return "its result was redacted"
    return "its result was cut short" if step.kind == "tool" and pattern("cut_short").search(step.output[-200:]) else ""


def is_failure(step: Step) -> bool:
    """An error or an empty result, also one that was returned as a success."""
    text = step.output
    if step.error or not text.strip():
        return True
    return len(text) < _LONGEST_FAILURE and bool(pattern("failure").match(text.strip()) or _ERROR_OBJECT.match(text))


class OwnWords:
    """What the agents have written so far, to recognise when a tool hands it back."""

    def __init__(self) -> None:
        self._reported: set[tuple[str, ...]] = set()
        self._asked: set[str] = set()

    def add(self, step: Step) -> None:
        """Remembers a sub-agent's report, or text that the agent gave a tool to keep."""
        text = step.output if step.kind == "handoff" else argument_text(step.input)
        for part in [text, *(_QUOTED.findall(text) if step.kind == "tool" else ())]:
            for piece in pieces.cut(part):
                said = tuple(tokens(piece.text))
                if step.kind == "handoff" or len(said) > 3:
                    self._reported.add(said)

    def evidence_in(self, step: Step) -> Iterator[tuple[Piece, list[str]]]:
        """The pieces of `step` that are evidence, each with its terms."""
        if step.kind == "tool" and is_failure(step):
            return
        sent = argument_text(step.input) if step.kind == "tool" else ""
        sent_terms, sent_words, is_code = set(terms(sent)), " ".join(tokens(sent)), purpose(step.name) == "compute"
        # Code and models can put what they were given in other words. A search or a page can only repeat it.
        rewords = is_code or is_opinion(step)
        literals = [" ".join(tokens(text)) for text in _QUOTED.findall(sent) or [sent]]
        literals = [text for text in literals if len(terms(text)) > 1][:50]
        for piece in pieces.cut(step.output):
            text = piece.text if piece.field is None else str(piece.field.value)
            found = terms(URL.sub(" ", piece.text))
            if step.kind == "user" and asks(text):
                self._asked.update(found)
            if not found or is_yes_no_question(text) or (asks(text) and self._asked.issuperset(found)):
                continue  # A question is no evidence for what it suggests, even where a page repeats it.
            if step.kind == "tool":
                said = tokens(text)
                if tuple(said) in self._reported and not (piece.document.url or looks_outside(step.name)):
                    continue
                words = " ".join(said)
                if _adds_nothing(piece, found, sent_terms, is_code) and (rewords or words in sent_words):
                    continue
                if _wraps(text, words, literals, is_code) or _heads_results(found, sent_terms):
                    continue
                if len(text) < 200 and piece.field is None and _is_notice(text):
                    continue
            yield piece, found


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


def _is_notice(line: str) -> bool:
    return bool(pattern("failure").match(line) or pattern("paging").fullmatch(line))


def _adds_nothing(piece: Piece, found: list[str], sent: set[str], is_code: bool) -> bool:
    if piece.field is not None:
        value = terms(str(piece.field.value))
        return len(value) > 2 and sent.issuperset(value) and not piece.document.url
    return sent.issuperset(found) and (is_code or (len(found) > 1 and not piece.document.url))


def _heads_results(found: list[str], sent: set[str]) -> bool:
    """Whether a line is the query under a search page's label, as in "Title: <query> - Search"."""
    if len(sent.intersection(found)) < 3:
        return False
    own = {term for term in found if term not in sent}
    words = {term for term in own if not is_number(term)}
    counts_hits = "result" in words
    return bool(words) and words <= term_set("search_page") and (own == words or counts_hits)


def _wraps(text: str, said: str, literals: list[str], is_code: bool) -> bool:
    """Whether the text is an argument inside a little wrapping, as in "Results for 'X'" or "stdout: ['X']"."""
    for literal in literals:
        if literal in said:
            around = said.replace(literal, " ")
            if is_code and not any(c.isdigit() for c in around) and len(literal.split()) > 3:
                return True
            if not is_code and len(around) < 80 and pattern("echo_line").search(text):
                return True
    return False
