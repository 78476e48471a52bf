"""A run's evidence, indexed as it arrives. Every passage says where it came from."""

import bisect
import itertools
import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from drift_otel.engine.evidence import pieces
from drift_otel.engine.evidence.amounts import figures_in
from drift_otel.engine.evidence.pieces import Piece
from drift_otel.engine.evidence.provenance import OwnWords, is_failure
from drift_otel.model.report import Citation
from drift_otel.model.run import Effect, Step
from drift_otel.model.tools import argument_text, effect, tool_name
from drift_otel.text.lexicon import pattern
from drift_otel.text.quantities import Quantity
from drift_otel.text.sentences import shorten
from drift_otel.text.words import URL, is_number, language, spell_out, terms

Origin = Literal["result", "user", "opinion", "call", "written", "failure"]
"""`result`: what a tool or a source gave. `user`: what the agent was told. `opinion`: another model's words.
`call`: a call's name and short arguments. `written`: text that the agent gave a tool. `failure`: an error's words."""

FACTS: tuple[Origin, ...] = ("result", "user", "opinion")
"""The origins that can show a claim about the world to be true. The others only show what the agent did."""

SHORTEST_CONTEXT = 1500
"""A prompt longer than this is taken to carry its own sources."""

_MOST_CANDIDATES = 400
"""Of the passages that have a term, only so many are found by that term."""
_LONGEST_ARGUMENTS = 140
_BETWEEN_PAUSES = 500


@dataclass(frozen=True, eq=False)
class Passage:
    """A sentence, a table's row, a record or a call."""

    index: int
    step: Step
    piece: Piece
    terms: tuple[str, ...]
    origin: Origin

    @property
    def text(self) -> str:
        return self.piece.text

    @property
    def title(self) -> str:
        return self.piece.document.title

    @property
    def terms_with_title(self) -> set[str]:
        return {*self.terms, *terms(self.title)}

    @cached_property
    def figures(self) -> list[Quantity]:
        return figures_in(self.piece, self.step.output)

    def cite(self, wanted: Collection[str] = ()) -> Citation:
        """A call and what it was given are cited by the opening of its result, as a quote must occur there."""
        is_input = self.origin in ("call", "written")
        quote = self.step.output.strip()[:200] if is_input else self.piece.quote(wanted)
        return Citation(step_id=self.step.id, quote=quote, text=self.text)


@dataclass(frozen=True, slots=True)
class Call:
    step: Step
    effect: Effect
    failed: bool
    passage: Passage
    is_partial: bool
    """Whether its result says that there is more."""

    @property
    def name(self) -> str:
        """The tool's, as words."""
        return self.passage.text.partition("(")[0]


class Evidence:
    """An inverted index over passages. A term's weight depends on that term alone, so a result that shares no word
    with a claim cannot change what is found for it.
    """

    def __init__(self) -> None:
        self.passages: list[Passage] = []
        self.calls: dict[str, Call] = {}
        """By step id."""
        self.actions: list[Call] = []
        """The calls that change something, or that run code."""
        self.superseded: dict[Passage, Passage] = {}
        """Passages of which the same call later gave a new version, each with that version."""
        self.gaps: list[Step] = []
        """Steps of which we hold less than the agent saw."""
        self.has_findings = False
        """Whether any tool or source gave something, beyond what the user said."""
        self.languages: set[str] = set()
        """Of what the tools and sources gave."""
        self.steps: dict[str, Step] = {}
        """Every step that was offered as evidence, fruitful or not."""
        self.numbered: defaultdict[str, list[Passage]] = defaultdict(list)
        """The passages of the sources that results number, by that number."""
        self._by_step: dict[str, list[Passage]] = {}
        self._postings: defaultdict[str, list[int]] = defaultdict(list)
        self._origins: dict[str, tuple[Origin, ...]] = {}
        self._numbers: list[tuple[float, str]] = []
        self._sorted = 0
        self._squeezed = 0, ""
        self._urls: defaultdict[str, set[str]] = defaultdict(set)
        self._latest: dict[tuple[str, str], str] = {}
        self._last_success: dict[str, int] = {}
        self._own_words = OwnWords()

    def add(self, step: Step, proceed: Callable[[], bool] = lambda: True) -> None:
        """If `proceed` says that time is up, the rest of the step is a gap."""
        if step.kind == "handoff" and step.gap and pattern("failed").search(step.output[:2000]):
            step = replace(step, kind="tool", input="", error=True, gap="")  # That it failed is all there is to know.
        if step.gap and step.kind != "llm":
            self.gaps.append(step)
        if step.kind == "handoff":
            self._own_words.add(step)
        if step.kind not in ("user", "source", "tool"):
            return
        self.steps[step.id], self._by_step[step.id] = step, []
        call = self._add_call(step) if step.kind == "tool" else None
        origin: Origin = "user" if step.kind == "user" else "result"
        if call and (call.failed or call.effect == "opinion"):
            origin = "failure" if call.failed else "opinion"
        kept = []
        for piece, found in self._own_words.evidence_in(step):
            if len(self.passages) % _BETWEEN_PAUSES == _BETWEEN_PAUSES - 1 and not proceed():
                self.gaps.append(replace(step, gap="the audit ran out of time while reading it"))
                break
            kept.append(self._keep(step, piece, found, origin))
        if origin in ("result", "opinion"):
            self.has_findings |= bool(kept)
            self.languages.update(language(p.text) for p in kept[:: 1 + len(kept) // 20] if len(p.terms) > 3)
        if origin == "user" or (origin == "result" and (kept or (call and call.effect == "write"))):
            seen = " ".join([argument_text(step.input), step.name, step.output, *step.sources])
            for url in URL.findall(seen.replace("\\/", "/")):
                self._urls[address(url)].add(step.id)
        if call and (call.effect == "write" or (len(kept) <= 1 and len(step.output) < 200)):
            self._own_words.add(step)  # A call that only acknowledged its input may have stored it.
        if call and origin == "result" and call.effect in ("search", "read"):
            self._supersede(step, kept)

    def of(self, step_id: str) -> list[Passage]:
        return self._by_step.get(step_id, [])

    def failed(self, step: Step) -> bool:
        """Whether a call gave nothing to go on."""
        call = self.calls.get(step.id)
        is_done = call is not None and call.effect == "write" and not call.failed
        return not (step.gap or is_done or any(passage.origin in FACTS for passage in self.of(step.id)))

    def was_made_good(self, call: Call) -> bool:
        """Whether a call failed, and a later one to the same tool succeeded."""
        return call.failed and self._last_success.get(tool_name(call.step), -1) > call.passage.index

    def containing(self, term: str) -> list[Passage]:
        """The passages that have a term. If there are very many, the first and the last."""
        found = self._postings.get(term, [])
        if len(found) > _MOST_CANDIDATES:
            found = found[: _MOST_CANDIDATES // 2] + found[-_MOST_CANDIDATES // 2 :]
        return [self.passages[index] for index in found]

    def origins(self, term: str) -> tuple[Origin, ...]:
        """Where a term occurs."""
        return self._origins.get(term, ())

    def __contains__(self, term: str) -> bool:
        """Whether a term occurs in anything but the agent's own words."""
        return any(origin in FACTS for origin in self.origins(term))

    def gave(self, code: str, before: int | None = None) -> bool:
        """Whether a result or the user gave an id, in any case and with any separators."""
        rarest = min(terms(code), key=lambda term: len(self._postings.get(term, ())), default="")
        earlier = (p for p in self.containing(rarest) if before is None or p.index < before)
        return any(p.origin in FACTS and squeezed(code) in squeezed(p.text) for p in earlier)

    def squeezed_text(self) -> str:
        """All that the calls took and gave and that the agent was told, without case or separators."""
        if self._squeezed[0] < len(self.steps):
            new = itertools.islice(self.steps.values(), self._squeezed[0], None)
            acts = {call.step.id for call in self.actions if not call.failed}
            texts = (squeezed(f"{step.input if step.id in acts else ''} {step.output}") for step in new)
            self._squeezed = len(self.steps), " ".join([self._squeezed[1], *texts])
        return self._squeezed[1]

    def has_address_under(self, url: str) -> bool:
        """Whether a tool gave an address that begins with this one."""
        return any(known.startswith(address(url)) for known in self._urls)

    def numbers(self, low: float, high: float, limit: int) -> list[str]:
        """The terms that are numbers in a range."""
        if self._sorted < len(self._numbers):
            self._numbers.sort()
            self._sorted = len(self._numbers)
        start = bisect.bisect_left(self._numbers, (low, ""))
        return [term for value, term in self._numbers[start : start + limit] if value <= high]

    def steps_with(self, url: str) -> set[str]:
        """The steps that fetched or returned an address."""
        return self._urls.get(address(url), set())

    def weight(self, term: str) -> float:
        """From 1 for a term in one passage or none, falling slowly as it gets common."""
        return 1 / (1 + 0.35 * math.log(max(1, len(self._postings.get(term, ())))))

    def _keep(self, step: Step, piece: Piece, found: Iterable[str], origin: Origin) -> Passage:
        passage = Passage(len(self.passages), step, piece, tuple(found), origin)
        self.passages.append(passage)
        self._by_step[step.id].append(passage)
        if piece.document.number and origin in FACTS:
            self.numbered[piece.document.number].append(passage)
        for term in set(passage.terms):
            if is_number(term) and term.isascii() and term not in self._postings:
                self._numbers.append((float(term), term))
            self._postings[term].append(passage.index)
            if origin not in self.origins(term):
                self._origins[term] = (*self.origins(term), origin)
        return passage

    def _add_call(self, step: Step) -> Call:
        """A search's words are left out, as they are the agent's guess. Other arguments say what a result is of."""
        kind, failed = effect(step), is_failure(step) and not step.gap
        given = list(pieces.cut(step.input)) if kind != "opinion" else []
        acts = kind in ("write", "compute")
        # Prose in an argument is the agent's own text, and so is anything in code but a sum.
        fields = next((piece.fields for piece in given if piece.fields), ())
        short = [f for f in fields if len(re.findall(r"[^\W\d_]+\s", f.value)) < (1 if kind == "compute" else 4)]
        arguments = shorten(pieces.record_text(short), _LONGEST_ARGUMENTS)
        text = f"{spell_out(tool_name(step).replace('-', '_'))}({arguments})"
        piece = Piece(text, pieces.Frame(text), 0, len(text), pieces.Document())
        passage = self._keep(step, piece, terms(text), "call")
        self.calls[step.id] = call = Call(step, kind, failed, passage, bool(step.gap) or _is_partial(step.output))
        if not failed:
            self._last_success[tool_name(step)] = passage.index
        if acts:
            self.actions.append(call)
        for piece in given if acts and not failed else ():
            if piece.text != arguments and (found := terms(piece.text)):
                self._keep(step, piece, found, "written")
        return call

    def _supersede(self, step: Step, new: list[Passage]) -> None:
        """A page that is turned gives other passages, so only one of the same shape is a new version."""
        asked = step.name, _canonical(step.input)
        earlier, self._latest[asked] = self._latest.get(asked), step.id
        if earlier is None or not argument_text(step.input).strip("{}[] "):
            return
        old = [passage for passage in self.of(earlier) if passage.origin == "result"]
        versions, texts = {_shape(passage): passage for passage in new}, {passage.text for passage in new}
        if len(versions) == len(new):
            changed = (passage for passage in old if passage.text not in texts and _shape(passage) in versions)
            self.superseded.update({passage: versions[_shape(passage)] for passage in changed})


def address(url: str) -> str:
    """The same for two ways to write one address."""
    return re.sub(r"^https?://(www\.)?", "", url.partition("#")[0].lower()).rstrip("/")


def squeezed(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())


def _shape(passage: Passage) -> tuple[str, ...]:
    keys = [field.key for field in passage.piece.fields]
    return passage.title, *(keys or (term for term in passage.terms if not is_number(term)))


def _canonical(arguments: str) -> str:
    try:
        return json.dumps(json.loads(arguments), sort_keys=True)
    except (ValueError, RecursionError):
        return arguments


def _is_partial(result: str) -> bool:
    ends = f"{result[:600]} {result[-600:]}"
    shown, total = pattern("page_size").search(ends), pattern("total_size").search(ends)
    return bool(pattern("more_pages").search(ends) or (shown and total and int(shown[1]) < int(total[1])))
