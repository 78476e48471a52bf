"""The agent's own words on the way to an answer: where each claim came from, and what else it committed to."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from drift_otel.engine.claims import delivery
from drift_otel.engine.claims.ledger import Entry
from drift_otel.engine.evidence.index import FACTS
from drift_otel.engine.evidence.provenance import asks
from drift_otel.model.run import Step
from drift_otel.model.tools import argument_text, effect, tool_name
from drift_otel.text import sentences
from drift_otel.text.lexicon import pattern
from drift_otel.text.words import content_terms, has_cjk, identifiers, is_number, specifics, terms

if TYPE_CHECKING:
    from drift_otel.engine.case import Case

MOST_GUESSES = 3
MOST_PREMISES = 3


@dataclass(frozen=True, slots=True)
class _Mention:
    step: Step
    text: str
    terms: frozenset[str]
    commits: bool
    """False for a query or a hedged sentence, which only explore."""
    is_sent: bool = False
    """Whether it went into a call or a sub-agent's task."""


class Lineage:
    """The agents' own words that led up to one handoff or answer."""

    def __init__(self, case: "Case", step: Step) -> None:
        self._case, self._step = case, step
        self._asked = set(terms(case.question))
        before: list[Step] = []
        for later in [*(s for s in case.steps.values() if s is not step and s.within(step.agent)), step]:
            # The call that wrote a delivered text is not a second commitment to it.
            while later.kind in ("handoff", "answer") and before and _wrote(before[-1], later):
                before.pop()
            before.append(later)
        self._before = before[:-1]
        self._mentions = [mention for s in self._before for mention in self._mentions_in(s)]
        checkpoints = (case.checkpoints[s.id] for s in self._before if s.id in case.checkpoints)
        self._handed = list({c.id: case.ledger[c.id] for point in checkpoints for c in point.claims}.values())
        self._mentioning = _index([mention.terms for mention in self._mentions])
        self._handing = _index([frozenset(content_terms(entry.text)) for entry in self._handed])

    def follow(self, entry: Entry) -> Entry:
        """The entry with the spans that raised it, committed to it and reused it, and the claims that it rests on."""
        here = self._case.span_of[self._step.id]
        keys, whole = self._keys(entry), set(content_terms(entry.text))
        near = (self._mentions[index] for index in _sharing(self._mentioning, keys or whole))
        found = [mention for mention in near if _restates(mention.terms, keys, whole)]
        spans = [self._case.span_of[m.step.id] for m in found]
        commit = next((i for i, mention in enumerate(found) if mention.commits), len(found))
        committed, *reused = dict.fromkeys([*spans[commit:], here])
        earlier = self._case.ledger.get(entry.id)
        inputs = dict.fromkeys(self._inputs(entry, keys, found))
        restated = tuple(other for other in self._restated(entry, keys, whole) if other not in inputs)
        return replace(
            entry,
            introduced_at=earlier.introduced_at if earlier else next(iter(spans), here),
            consequential_at=committed,
            used_by=tuple(reused),
            rests_on=(*inputs, *restated),
            restates=restated,
        )

    def commitments(self, delivered: Sequence[Entry]) -> Iterator[Entry]:
        """What the agent took as given before it delivered, and the guesses that it dropped."""
        yield from self._arguments()
        if self._step.kind == "answer":
            said = {term for entry in delivered for term in terms(entry.text)}
            is_bare = any(entry.role == "answer" for entry in delivered)
            yield from itertools.islice(self._premises(said, is_bare), MOST_PREMISES)
            yield from itertools.islice(self._guesses(said | self._asked), MOST_GUESSES)

    def _arguments(self) -> Iterator[Entry]:
        """Ids that the agent put into a call that changed something in this turn, and that nothing had given it."""
        evidence = self._case.evidence
        turn = itertools.takewhile(lambda step: not step.sets_task, reversed(self._before))
        for step in (s for s in turn if s.id in evidence.calls and s.agent == self._step.agent):
            call = evidence.calls[step.id]
            for name in identifiers(call.passage.text) if call.effect == "write" and not call.failed else ():
                if not evidence.gave(name, before=call.passage.index):
                    span = self._case.span_of[step.id]
                    text = f"The call to {tool_name(step)} rightly used {name}."
                    yield Entry("", text, "process", "argument", value=name, introduced_at=span, consequential_at=span)

    def _premises(self, delivered: set[str], is_bare: bool) -> Iterator[Entry]:
        """Sentences that bring in a name or a figure which no result had yet given, and which is used afterwards.

        A bare answer shows none of its hops, so there each name that leads to the next call counts too.
        """
        evidence, seen = self._case.evidence, set(self._asked)
        order = {step_id: index for index, step_id in enumerate(self._case.steps)}
        last_sent = {term: index for index, m in enumerate(self._mentions) if m.is_sent for term in m.terms}
        for index, mention in enumerate(self._mentions):
            if not mention.commits or not mention.text or has_cjk(mention.text):
                continue
            if mention.step.kind == "handoff" and not mention.is_sent:
                continue  # A report's claims are in the ledger already.
            new = set()
            for term in specifics(mention.text) - seen:
                first = next((p for p in evidence.containing(term) if p.origin in FACTS), None)
                is_hop = is_bare and last_sent.get(term, -1) >= index
                if is_hop or first is None or order[first.step.id] > order[mention.step.id]:
                    new.add(term)
            used = {term for term in new if term in delivered or last_sent.get(term, -1) >= index}
            if used and 3 * len(used) >= len(new) and any(len(term) > 2 for term in used):
                seen |= used
                later = (m for m in self._mentions[index:] if used & m.terms)
                span, *reused = dict.fromkeys(self._case.span_of[m.step.id] for m in later)
                entry = Entry("", mention.text, "entity", "premise", value=" ".join(sorted(used)))
                yield replace(entry, introduced_at=span, consequential_at=span, used_by=tuple(reused))

    def _guesses(self, delivered: set[str]) -> Iterator[Entry]:
        """Hedged hypotheses that the answer left behind. They are on no path, so they are never errors."""
        for m in self._mentions:
            is_short = m.step.kind == "llm" and len(m.text) < 100 and not has_cjk(m.text)
            if is_short and not m.commits and not asks(m.text) and len(specifics(m.text) - delivered) >= 2:
                yield Entry("", m.text, "entity", "guess", introduced_at=self._case.span_of[m.step.id])

    def _keys(self, entry: Entry) -> set[str]:
        stated = set(content_terms(entry.value)) if entry.value else specifics(entry.text)
        return stated - self._asked

    def _restated(self, entry: Entry, keys: set[str], whole: set[str]) -> Iterator[str]:
        """The first handed-over claim that says as much, and those whose names and figures were all taken over."""
        found = False
        for other in (self._handed[index] for index in _sharing(self._handing, keys or whole)):
            alike = not found and _restates(frozenset(content_terms(other.text)), keys, whole)
            found |= alike
            if other.id != entry.id and (alike or set() < self._keys(other) <= keys):
                yield other.id

    def _inputs(self, entry: Entry, keys: set[str], mentions: list[_Mention]) -> Iterator[str]:
        """Handed-over claims that went into the call that produced this one."""
        if not (self._handed and keys):
            return
        results = (
            p.step for p in self._case.evidence.containing(min(keys)) if p.origin in FACTS and keys <= {*p.terms}
        )
        reports = (m.step for m in mentions if m.step.kind == "handoff" and not m.is_sent and keys <= m.terms)
        for step in [*itertools.islice(results, 1), *itertools.islice(reports, 1)]:
            if step.agent == self._step.agent or step.kind == "handoff":
                sent = set(terms(argument_text(step.input)))
                operands = set(filter(is_number, sent)) if effect(step) == "compute" else set()
                for other in (self._handed[index] for index in _sharing(self._handing, sent)):
                    theirs = self._keys(other)
                    supplied = {number for number in theirs & operands if len(number) > 1}
                    operands -= supplied
                    if other.id != entry.id and (supplied or set() < theirs <= sent):
                        yield other.id

    def _mentions_in(self, step: Step) -> list[_Mention]:
        seen: dict[str, list[_Mention]] = self._case.scratch.setdefault("mentions", {})
        if step.id not in seen and step.kind == "tool":
            sent = frozenset(terms(argument_text(step.input)))
            seen[step.id] = [_Mention(step, "", sent, effect(step) == "write", is_sent=True)]
        elif step.id not in seen and step.kind in ("llm", "handoff", "answer"):
            task = sentences.split(step.input) if step.kind == "handoff" else []
            seen[step.id] = [_said(step, text, is_sent=True) for text in task]
            seen[step.id] += [_said(step, part.text) for part in delivery.read(step.output) if part.text]
        return seen.get(step.id, [])


def _said(step: Step, text: str, *, is_sent: bool = False) -> _Mention:
    explores = sentences.is_question(text) or pattern("hedge").search(text) is not None
    return _Mention(step, text, frozenset(terms(text)), not explores, is_sent)


def _index(texts: Sequence[frozenset[str]]) -> dict[str, list[int]]:
    found = defaultdict(list)
    for index, held in enumerate(texts):
        for term in held:
            found[term].append(index)
    return found


def _sharing(index: dict[str, list[int]], wanted: set[str]) -> list[int]:
    """The texts that have one of the rarest of the wanted terms, in order."""
    rarest = sorted((index[term] for term in sorted(wanted) if term in index), key=len)[:6]
    return sorted({position for found in rarest for position in [*found[:20], *found[-20:]]})


def _restates(mention: frozenset[str], keys: set[str], whole: set[str]) -> bool:
    shared = len(whole & mention)
    if not keys:
        return shared >= 0.8 * len(whole) > 0
    numbers = set(filter(is_number, keys))
    if not numbers <= mention or len(keys & mention) < 0.75 * len(keys):
        return False
    return shared > len(keys) or len(mention) <= len(keys) + 2 or (not numbers and len(keys) > 1)


def _wrote(step: Step, delivered: Step) -> bool:
    if step.kind != "llm" or step.agent != delivered.agent:
        return False
    written, said = step.output.strip(), delivered.output.strip()
    return said in written or written in said
