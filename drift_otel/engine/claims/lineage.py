"""Where a claim came from: the span that first raised it, the one that committed to it, and those that reused it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from drift_otel.engine.case import Case, Entry
from drift_otel.engine.claims import statements
from drift_otel.engine.evidence.provenance import asks
from drift_otel.model.run import Step
from drift_otel.model.tools import argument_text, purpose
from drift_otel.text.words import content_terms, has_cjk, is_number, names, terms

MOST_GUESSES = 3


@dataclass(frozen=True, slots=True)
class _Mention:
    step: Step
    text: str
    terms: frozenset[str]
    commits: bool
    """False for a query or a hedged sentence, which only explore."""


def specifics(text: str) -> set[str]:
    """The terms that make a claim this claim and no other: its names and figures."""
    found = content_terms(text)
    if has_cjk(text):
        return set(found)
    return {*filter(is_number, found), *terms(" ".join(names(text)))}


class Lineage:
    """The agents' own words that led up to one handoff or answer."""

    def __init__(self, case: Case, step: Step) -> None:
        self._case, self._step = case, step
        self._asked = set(terms(case.question))
        before: list[Step] = []
        for later in [*(s for s in case.steps.values() if s is not step and s.within(step.agent)), step]:
            # The call that wrote a delivered text is not a second commitment to it.
            while later.kind in ("handoff", "answer") and before and _wrote(before[-1], later):
                before.pop()
            before.append(later)
        before.pop()
        self._mentions = [mention for s in before for mention in self._mentions_in(s)]
        checkpoints = (case.checkpoints[s.id] for s in before if s.id in case.checkpoints)
        self._handed = list({c.id: case.ledger[c.id] for point in checkpoints for c in point.claims}.values())

    def follow(self, entry: Entry) -> Entry:
        if entry.role == "guess":
            return entry
        here = self._case.span_of[self._step.id]
        keys, whole = self._keys(entry), set(content_terms(entry.text))
        found = [m for m in self._mentions if _restates(m.terms, keys, whole)]
        spans = [self._case.span_of[m.step.id] for m in found]
        commit = next((i for i, mention in enumerate(found) if mention.commits), len(found))
        committed, *reused = dict.fromkeys([*spans[commit:], here])
        earlier = self._case.ledger.get(entry.id)
        inputs = dict.fromkeys(self._inputs(entry, keys))
        restated = tuple(other for other in self._restated(entry, keys, whole) if other not in inputs)
        return replace(
            entry,
            introduced_at=earlier.introduced_at if earlier else next(iter(spans), here),
            consequential_at=committed,
            used_by=tuple(reused),
            rests_on=(*inputs, *restated),
            restates=restated,
        )

    def guesses(self) -> Iterator[Entry]:
        """Hedged hypotheses that the answer left behind. They are on no path, so they are never errors."""
        if self._step.kind != "answer":
            return
        delivered = {*terms(self._step.output), *self._asked}
        left = (m for m in self._mentions if m.step.kind == "llm" and not m.commits and not has_cjk(m.text))
        short = (m for m in left if len(m.text) < 100 and not asks(m.text))
        guesses = (m for m in short if len(specifics(m.text) - delivered) >= 2)
        for mention, _ in zip(guesses, range(MOST_GUESSES), strict=False):
            yield Entry("", mention.text, "entity", "guess", introduced_at=self._case.span_of[mention.step.id])

    def _keys(self, entry: Entry) -> set[str]:
        stated = set(content_terms(entry.value)) if entry.value else specifics(entry.text)
        return stated - self._asked

    def _restated(self, entry: Entry, keys: set[str], whole: set[str]) -> Iterator[str]:
        """The first handed-over claim that says as much, and those whose names and figures were all taken over."""
        found = False
        for other in self._handed:
            alike = not found and _restates(frozenset(content_terms(other.text)), keys, whole)
            found |= alike
            if other.id != entry.id and (alike or set() < self._keys(other) <= keys):
                yield other.id

    def _inputs(self, entry: Entry, keys: set[str]) -> Iterator[str]:
        """Handed-over claims that went into the call that produced this one."""
        for step in self._producers(keys) if self._handed and keys else ():
            if step.agent == self._step.agent or step.kind == "handoff":
                sent = set(terms(argument_text(step.input)))
                operands = set(filter(is_number, sent)) if purpose(step.name) == "compute" else set()
                for other in self._handed:
                    theirs = self._keys(other)
                    supplied = {number for number in theirs & operands if len(number) > 1}
                    operands -= supplied
                    if other.id != entry.id and (supplied or set() < theirs <= sent):
                        yield other.id

    def _producers(self, keys: set[str]) -> list[Step]:
        """The first call whose result holds the keys, and the handoffs that reported them."""
        calls = [p.step for p in self._case.evidence.containing(min(keys)) if keys <= set(p.terms)][:1]
        return calls + [m.step for m in self._mentions if m.step.kind == "handoff" and keys <= m.terms][:1]

    def _mentions_in(self, step: Step) -> list[_Mention]:
        seen: dict[str, list[_Mention]] = self._case.scratch.setdefault("mentions", {})
        if step.id not in seen:
            if step.kind == "tool":
                seen[step.id] = [_Mention(step, "", frozenset(terms(argument_text(step.input))), False)]
            elif step.kind in ("llm", "handoff"):
                reading = statements.read(step.output)
                said = [*reading.statements, *([statements.Statement(reading.marked)] if reading.marked else [])]
                seen[step.id] = [_Mention(step, s.text, frozenset(terms(s.text)), not s.hedged) for s in said]
        return seen.get(step.id, [])


def _restates(mention: frozenset[str], keys: set[str], whole: set[str]) -> bool:
    shared = len(whole & mention)
    if not keys:
        return shared >= 0.8 * len(whole) > 0
    numbers = set(filter(is_number, keys))
    if not numbers <= mention or len(keys & mention) < 0.75 * len(keys):
        return False
    return shared > len(keys) or len(mention) <= len(keys) + 2 or (not numbers and len(keys) > 1)


def _wrote(step: Step, delivery: Step) -> bool:
    if step.kind != "llm" or step.agent != delivery.agent:
        return False
    written, delivered = step.output.strip(), delivery.output.strip()
    return delivered in written or written in delivered
