"""The Claim Keeper: asks which claims a handoff or an answer depends on, and adds them to the ledger."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

from drift_otel.engine import segment
from drift_otel.engine.case import Case, Entry
from drift_otel.engine.claims import keeper, statements
from drift_otel.engine.claims.lineage import specifics
from drift_otel.errors import JudgeError
from drift_otel.judges.checks import exact
from drift_otel.judges.llm.model import Model
from drift_otel.judges.llm.outline import brief, outline
from drift_otel.judges.llm.prompt import Json, Request, parts, size
from drift_otel.judges.llm.replies import Kept, KeptClaim
from drift_otel.model.report import Span
from drift_otel.model.run import Step
from drift_otel.text import sentences
from drift_otel.text.words import content_terms, is_number, negated

_TASK_ROOM = {"handoff": 900, "answer": 4000}
_OUTLINE_ROOM = {"handoff": 1500, "answer": 3500}


def keep(model: Model, case: Case, step: Step) -> list[Entry]:
    if not step.output.strip():
        return []
    by_rule = [entry for entry in keeper.keep(case, step) if entry.role != "guess"]
    may_be_empty = not by_rule or statements.read(step.output).declines
    own = [s for s in case.steps.values() if s.agent == step.agent]
    spans = segment.describe(own, lambda s: case.span_of[s.id], case.evidence.failed)

    def lacks(kept: Kept) -> str:
        listed = any(claim.text and claim.role != "guess" for claim in kept.claims)
        return "" if listed or may_be_empty else "it listed no claim, though the text asserts something"

    first, *rest = _data(model, case, step, spans)
    stage = "keeper" if step.kind == "answer" else "handoff"
    replies = model.ask(case, [Request(stage, first, Kept, lacks), *(Request(stage, data, Kept) for data in rest)])
    if all(map(lacks, replies)):
        raise JudgeError(f"the model's reply was unusable twice: {lacks(replies[0])}")

    book = _Book(case, step)
    for reply in replies:
        book.enter(reply.claims)
        case.scratch.setdefault("llm.labels", {}).update({label.span: label for label in reply.labels})
    for entry in by_rule:
        book.cross_check(entry)
    return list(book.entries.values())


def labelled(case: Case, spans: Sequence[Span]) -> list[Span]:
    """The spans with the stages and kinds from the Keeper. It sees no results, so a failed search stays one."""
    labels = case.scratch.get("llm.labels", {})

    def relabelled(span: Span) -> Span:
        kind = span.kind if span.kind == "failed_search" else labels[span.id].kind
        return span.model_copy(update={"stage": labels[span.id].stage, "kind": kind})

    return [relabelled(span) if span.id in labels else span for span in spans]


def _data(model: Model, case: Case, step: Step, spans: Sequence[Span]) -> Iterator[Json]:
    """The delivered text goes whole. If it or the outline is too long for one request, each has a part of it."""
    room = model.settings.room
    task = brief(case, case.task(step), step.output, min(_TASK_ROOM[step.kind], room // 5))
    steps = outline(case, spans[:-1], f"{task} {step.output}", min(_OUTLINE_ROOM[step.kind], room // 3), results=False)
    lines = (line for whole in step.output.splitlines(True) for line in _cut(whole, room // 4))
    texts = ["".join(part).strip() for part in parts(lines, room // 3)]
    handed = ({"id": entry.id, "text": entry.text} for entry in _handed(case, step))
    ledgers = parts(handed, room // 6)
    outlines = parts(steps, room - size(task) - max(map(size, texts)) - max(map(size, ledgers)))
    count = max(len(texts), len(outlines), len(ledgers))
    for number, (text, some, ledger) in enumerate(zip_longest(texts, outlines, ledgers), 1):
        data = {
            "part": f"{number} of {count}" if count > 1 else "",
            "task": task,
            "steps": some,
            "ledger": ledger,
            "delivered": {"span": case.span_of[step.id], "text": text or texts[-1]},
        }
        yield {key: value for key, value in data.items() if value}


def _cut(line: str, room: int) -> list[str]:
    return [line] if size(line) <= room else [f"{sentence} " for sentence in sentences.split(line)]


def _handed(case: Case, step: Step) -> list[Entry]:
    """What this agent's sub-agents reported to it."""
    points = (
        p for p in case.checkpoints.values() if p.agent != step.agent and case.steps[p.step_id].within(step.agent)
    )
    return list({claim.id: case.ledger[claim.id] for point in points for claim in point.claims}.values())


class _Book:
    """The entries of one handoff or answer, with every id that the model gave checked against the run."""

    def __init__(self, case: Case, step: Step) -> None:
        self.entries: dict[str, Entry] = {}
        self._case, self._step = case, step
        self._here = case.span_of[step.id]
        self._order = {span: n for n, span in enumerate(dict.fromkeys(case.span_of.values()))}
        self._handed = {entry.id for entry in _handed(case, step)}

    def enter(self, claims: Sequence[KeptClaim]) -> None:
        entered = [(claim, self._add(self._entry(claim))) for claim in claims if claim.text]
        ids = {i: i for i in self._handed} | {claim.id: new for claim, new in entered if claim.role != "guess"}
        for claim, own in entered:
            named = [*self.entries[own].rests_on, *(ids[i] for i in claim.rests_on if i in ids)]
            self.entries[own] = replace(self.entries[own], rests_on=tuple(dict.fromkeys(i for i in named if i != own)))

    def cross_check(self, found: Entry) -> None:
        """Holds the model's list to a sentence that the rules found: it may not drop or mend a cited address, a
        bare answer, or a figure or name in the answer that the exact checks doubt.
        """
        wanted = set(content_terms(found.text))
        listed = [entry for entry in self.entries.values() if entry.role != "guess"]
        nearest = max(listed, key=lambda entry: len(wanted.intersection(content_terms(entry.text))), default=None)
        if found.urls and nearest and 2 * len(wanted.intersection(content_terms(nearest.text))) >= len(wanted):
            self.entries[nearest.id] = _citing(nearest, found.urls)
        elif found.urls or self._overlooked(found, listed):
            self._add(replace(found, rests_on=tuple(i for i in found.rests_on if i in self._handed), verdict=None))

    def _overlooked(self, found: Entry, listed: Sequence[Entry]) -> bool:
        if self._step.kind != "answer" or found.role not in ("answer", "statement"):
            return False
        evidence = self._case.evidence
        covered = set(content_terms(" ".join(entry.text for entry in listed)))
        if found.role == "answer":
            return not covered.issuperset(specifics(found.value))
        dropped = [t for t in content_terms(found.text) if t not in covered and (is_number(t) or t not in evidence)]
        return bool(dropped and exact.check(found.text, evidence, self._case.question).mismatches)

    def _entry(self, claim: KeptClaim) -> Entry:
        if claim.role == "guess":
            return Entry("", claim.text, claim.type, "guess", introduced_at=self._earliest(claim.raised))
        committed = self._earliest(claim.committed)
        return Entry(
            "",
            claim.text,
            claim.type,
            claim.role,
            introduced_at=self._earliest(claim.raised, committed),
            consequential_at=committed,
            used_by=self._after(committed, claim.reused),
        )

    def _add(self, entry: Entry) -> str:
        """The id of the entry. One that says the same as another, in the ledger or from another part, joins it."""
        known = {**{i: self._case.ledger[i] for i in sorted(self._handed)}, **self.entries}
        twin = next((other for other in known.values() if _same(other, entry)), None)
        if twin is None:
            entry = replace(entry, id=f"c{len(self._case.ledger.keys() | self.entries.keys()) + 1}")
        elif entry.role == "guess":
            return twin.id
        else:
            committed = self._earliest(twin.consequential_at, entry.consequential_at)
            uses = [twin.consequential_at, entry.consequential_at, *twin.used_by, *entry.used_by]
            entry = replace(
                _citing(twin, entry.urls),
                introduced_at=self._earliest(twin.introduced_at, entry.introduced_at),
                consequential_at=committed,
                used_by=self._after(committed, uses),
            )
        self.entries[entry.id] = entry
        return entry.id

    def _earliest(self, *spans: str | None) -> str:
        return min((s for s in spans if s in self._order and s), key=self._order.__getitem__, default=self._here)

    def _after(self, committed: str, spans: Sequence[str | None]) -> tuple[str, ...]:
        named = {*spans, self._here}
        return tuple(span for span, n in self._order.items() if span in named and n > self._order[committed])


def _citing(entry: Entry, urls: Sequence[str]) -> Entry:
    """A grade that was earned without an address does not vouch for it."""
    new = tuple(url for url in urls if url not in entry.urls)
    return replace(entry, urls=entry.urls + new, verdict=None) if new else entry


def _same(first: Entry, second: Entry) -> bool:
    if (first.role == "guess") != (second.role == "guess") or negated(first.text) != negated(second.text):
        return False
    return first.text == second.text or content_terms(first.text) == content_terms(second.text) != []
