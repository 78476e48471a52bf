"""A run's evidence, indexed as it arrives. Every passage says where it came from."""

import bisect
import itertools
import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from drift_otel.engine.evidence import outcomes, pieces
from drift_otel.engine.evidence.amounts import figures_in
from drift_otel.engine.evidence.documents import Document
from drift_otel.engine.evidence.echoes import Echoes, OwnWords
from drift_otel.engine.evidence.frames import Frame
from drift_otel.engine.evidence.outcomes import Outcome
from drift_otel.engine.evidence.pieces import Piece
from drift_otel.engine.evidence.provenance import FACTS, Origin, Provenance
from drift_otel.engine.evidence.requests import SHORTEST_CONTEXT
from drift_otel.model.report import Citation
from drift_otel.model.run import Effect, Step
from drift_otel.model.tools import addresses, argument_text, effect, tool_name
from drift_otel.text.lexicon import pattern, word_set
from drift_otel.text.quantities import Quantity
from drift_otel.text.sentences import shorten
from drift_otel.text.words import URL, is_number, is_url, language, spell_out, terms

__all__ = ["FACTS", "SHORTEST_CONTEXT", "Call", "Evidence", "Origin", "Passage", "address", "squeezed"]

_MOST_CANDIDATES = 400
"""Of the passages that have a term, only so many are found by that term."""
_LONGEST_ARGUMENTS = 140
_BETWEEN_PAUSES = 500
_LONGEST_WRAPPING = 400
"""Characters that a tool may put around the arguments that it hands back."""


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

    @property
    def location(self) -> tuple[int, int]:
        """Its start and end in the step's output. A call and what it was given have none there."""
        if self.origin in ("call", "written"):
            return 0, 0
        return self.piece.frame.offset(self.piece.start), self.piece.frame.offset(self.piece.end)

    @cached_property
    def figures(self) -> list[Quantity]:
        return [] if self.origin == "context" else figures_in(self.piece, self.step.output)

    def cite(self, wanted: Collection[str] = ()) -> Citation:
        """A call and what it was given are cited by the opening of its result, as a quote must occur there."""
        is_input = self.origin in ("call", "written")
        quote = self.step.output.strip()[:200] if is_input else self.piece.quote(wanted)
        page = self.piece.document.page
        tool = tool_name(self.step) if self.step.kind == "tool" else ""
        return Citation(step_id=self.step.id, quote=quote, text=self.text, url=page.url, title=page.title, tool=tool)


@dataclass(frozen=True, slots=True)
class Call:
    step: Step
    effect: Effect
    outcome: Outcome
    passage: Passage
    is_partial: bool
    """Whether its result says that there is more."""
    is_echo: bool
    """Whether its result only hands back its arguments."""
    given: tuple[Piece, ...]
    """Its arguments, cut as a result is."""

    @property
    def failed(self) -> bool:
        """Whether it gave nothing and changed nothing, for whatever reason."""
        return self.outcome != "done"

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
        self._requests: list[Passage] = []
        self._postings: defaultdict[str, list[int]] = defaultdict(list)
        self._origins: dict[str, tuple[Origin, ...]] = {}
        self._numbers: list[tuple[float, str]] = []
        self._sorted = 0
        self._squeezed = 0, ""
        self._urls: defaultdict[str, set[str]] = defaultdict(set)
        self._latest: dict[tuple[str, str], str] = {}
        self._last_success: dict[str, int] = {}
        self._own_words = OwnWords()
        self._provenance = Provenance()

    def add(self, step: Step, proceed: Callable[[], bool] = lambda: True) -> None:
        """If `proceed` says that time is up, the rest of the step is a gap."""
        if step.kind == "handoff" and step.gap and _gave_no_report(step):
            step = replace(step, kind="tool", input="", arguments=None, gap="")  # That is all there is to know.
        if step.gap and step.kind != "llm":
            self.gaps.append(step)
        if step.kind == "handoff":
            self._own_words.add(step)
        if step.kind not in ("user", "source", "tool"):
            return
        self.steps[step.id], self._by_step[step.id] = step, []
        call, origin, found = self._read(step)
        kept = []
        for piece, own in found:
            if len(self.passages) % _BETWEEN_PAUSES == _BETWEEN_PAUSES - 1 and not proceed():
                self.gaps.append(replace(step, gap="the audit ran out of time while reading it"))
                break
            if _says_something(piece.text):
                passage = self._keep(step, piece, terms(URL.sub(" ", piece.text)), own)
                kept += [passage] if own == origin and passage.terms else []
        _name_pages(step, self.of(step.id))
        if origin in ("result", "opinion"):
            self.has_findings |= bool(kept)
            self.languages.update(language(p.text) for p in kept[:: 1 + len(kept) // 20] if len(p.terms) > 3)
        if origin == "user" or (origin == "result" and (kept or (call and call.effect == "write"))):
            seen = " ".join([argument_text(step.input), step.name, step.output, *step.sources])
            for url in URL.findall(seen.replace("\\/", "/")):
                self._urls[address(url)].add(step.id)
        if call and (call.effect == "write" or call.is_echo or (len(kept) <= 1 and len(step.output) < 200)):
            self._own_words.add(step)  # A call that only acknowledged its input may have stored it.
        if call and origin == "result" and call.effect in ("search", "read"):
            self._supersede(step, kept)

    @property
    def doubted(self) -> list[tuple[Step, Piece]]:
        """What the user asked to have checked."""
        return self._provenance.doubted

    def of(self, step_id: str) -> list[Passage]:
        return self._by_step.get(step_id, [])

    def failed(self, step: Step) -> bool:
        """Whether a call gave nothing to go on."""
        call = self.calls.get(step.id)
        is_done = call is not None and call.effect in ("write", "opinion") and not call.failed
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
        asked = (p for p in self._requests if before is None or p.index < before)
        given = itertools.chain((p for p in earlier if p.origin in FACTS), asked)
        return any(squeezed(code) in squeezed(passage.text) for passage in given)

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
        if origin == "context":  # It proves nothing, so no term finds it.
            self._requests += [passage] if step.kind == "user" else []
            return passage
        if piece.document.number and origin in FACTS:
            self.numbered[piece.document.number].append(passage)
        for term in set(passage.terms):
            if is_number(term) and term.isascii() and term not in self._postings:
                self._numbers.append((float(term), term))
            self._postings[term].append(passage.index)
            if origin not in self.origins(term):
                self._origins[term] = (*self.origins(term), origin)
        return passage

    def _read(self, step: Step) -> tuple[Call | None, Origin, Iterator[tuple[Piece, Origin]]]:
        """A step's call, what its output counts as, and each piece of it with what that counts as."""
        if step.kind == "user":
            return None, "user", self._provenance.of_message(step)
        result = pieces.cut(step.output, addresses(step))
        if step.kind == "source":
            return None, "result", self._provenance.of_result(result, "result", None)
        given = list(pieces.cut(step.input))
        echoes, is_echo = Echoes(step, given, self._own_words), False
        if len(step.output) < 2 * len(step.input) + _LONGEST_WRAPPING:
            whole = list(result)
            is_echo = echoes.is_whole(whole)
            result = iter([] if is_echo else whole)
        call = self._add_call(step, given, is_echo=is_echo)
        origin: Origin = "failure" if call.failed else "opinion" if call.effect == "opinion" else "result"
        return call, origin, self._provenance.of_result(result, origin, echoes)

    def _add_call(self, step: Step, given: Sequence[Piece], *, is_echo: bool) -> Call:
        """A search's words are left out, as they are the agent's guess. Other arguments say what a result is of."""
        kind, outcome = effect(step), outcomes.outcome(step)
        failed = outcome != "done"
        given = given if kind != "opinion" else []
        acts = kind in ("write", "compute")
        # Prose in an argument is the agent's own text, and so is anything in code but a sum.
        fields = next((piece.fields for piece in given if piece.fields), ())
        short = [f for f in fields if len(re.findall(r"[^\W\d_]+\s", f.value)) < (1 if kind == "compute" else 4)]
        short = [f for f in short if f.key.replace(" ", "_") not in word_set("query_arguments")]
        arguments = shorten(pieces.record_text(short), _LONGEST_ARGUMENTS)
        text = f"{spell_out(tool_name(step).replace('-', '_'))}({arguments})"
        piece = Piece(text, Frame(text), 0, len(text), Document())
        passage = self._keep(step, piece, terms(text), "call")
        is_partial = bool(step.gap) or outcomes.is_partial(step.output)
        self.calls[step.id] = call = Call(step, kind, outcome, passage, is_partial, is_echo, tuple(given))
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
        asked = step.name, _canonical(step)
        earlier, self._latest[asked] = self._latest.get(asked), step.id
        if earlier is None or not argument_text(step.input).strip("{}[] "):
            return
        old = [passage for passage in self.of(earlier) if passage.origin == "result"]
        versions, texts = {_shape(passage): passage for passage in new}, {passage.text for passage in new}
        if len(versions) == len(new):
            changed = (passage for passage in old if passage.text not in texts and _shape(passage) in versions)
            self.superseded.update({passage: versions[_shape(passage)] for passage in changed})


def address(url: str) -> str:
    """The same for two ways to write one address. It ends where a sentence's address is taken to end."""
    url = found.group() if (found := URL.match(url)) else url
    return re.sub(r"^https?://(www\.)?", "", url.partition("#")[0].lower()).rstrip("/")


def squeezed(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())


def _shape(passage: Passage) -> tuple[str, ...]:
    keys = [field.key for field in passage.piece.fields]
    return passage.title, *(keys or (term for term in passage.terms if not is_number(term)))


def _canonical(step: Step) -> str:
    return json.dumps(step.arguments, sort_keys=True, default=str) if step.arguments else step.input


def _gave_no_report(handoff: Step) -> bool:
    """Whether a sub-agent failed, or has only been started."""
    step = replace(handoff, kind="tool", input="", arguments=None, gap="")
    ended = outcomes.outcome(step)
    return ended in ("pending", "skipped") or (ended == "failed" and bool(pattern("failed").search(step.output[:2000])))


def _says_something(text: str) -> bool:
    """Whether it has a letter, a digit or a symbol such as ✅, and is not just punctuation."""
    return any(c.isalnum() or c > "\u2190" for c in text)


def _name_pages(step: Step, passages: Sequence[Passage]) -> None:
    """Gives the pages that a result does not name what the step knows of them."""
    known = addresses(step)
    name = step.name if step.kind == "source" else ""
    if len(step.sources) == 1 and not known:
        name = step.sources[0]
    for page in dict.fromkeys(p.piece.document.page for p in passages if p.origin not in ("call", "written")):
        if not page.url and name not in known:
            page.title = page.title or name
    numbered = list(dict.fromkeys(p.piece.document.page for p in passages if p.piece.document.number))
    if len(numbered) == len(step.sources) and not any(page.url for page in numbered):
        for page, source in zip(numbered, step.sources, strict=True):
            page.url = source if is_url(source, is_declared=True) else ""
