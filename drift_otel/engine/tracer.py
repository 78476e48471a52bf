"""The Dependency Tracer: walks back from the answer, and marks the spans that carried a badly supported claim to it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from drift_otel.engine.claims.ledger import Entry, Ledger
from drift_otel.model.report import Fault, Span
from drift_otel.text.words import terms

_BLOCKING = ("conflicting", "missing")


def path_from(ledger: Ledger, entries: Iterable[Entry]) -> list[str]:
    """The ids of the delivered claims and of all that they rest on."""
    return reached(ledger, (entry.id for entry in entries if entry.role not in ("guess", "premise")))


def reached(ledger: Ledger, ids: Iterable[str]) -> list[str]:
    path = dict.fromkeys(ids)
    pending = list(path)
    while pending:
        for other in ledger[pending.pop()].rests_on:
            if other in ledger and other not in path:
                path[other] = None
                pending.append(other)
    return list(path)


def linked(ledger: Ledger, entries: Sequence[Entry]) -> Iterator[Entry]:
    """The entries, with what each rests on now that the grades are known.

    A directly supported claim is freed of the doubtful ones that it only repeated, as their flourishes are not its own.
    A claim that fails rests on the doubtful premises that led to it. A bare answer in any doubt rests on them all.
    """
    premises = [entry for entry in entries if entry.role == "premise" and not entry.direct]
    for entry in entries:
        rests_on = [i for i in entry.rests_on if not entry.direct or i not in entry.restates or ledger[i].direct]
        if (entry.role == "statement" and _fails(entry)) or (entry.role == "answer" and not entry.direct):
            said = set(terms(entry.text))
            rests_on += [p.id for p in premises if entry.role == "answer" or not said.isdisjoint(p.value.split())]
        yield replace(entry, rests_on=tuple(rests_on))


def culprits(ledger: Ledger, path: Sequence[str]) -> list[Entry]:
    """The claims that caused the decision. Weak ones count only where nothing is missing or contradicted."""
    entries = [entry for entry in map(ledger.__getitem__, path) if entry.verdict]
    if any(map(_fails, entries)):
        return [entry for entry in entries if _fails(entry) or entry.role == "premise"]
    return [entry for entry in entries if entry.verdict and entry.verdict.support == "weak"]


def trace(spans: list[Span], ledger: Ledger, path: Sequence[str]) -> list[Span]:
    entries = culprits(ledger, path)
    commits = {entry.consequential_at: entry for entry in reversed(entries)}
    reuses: dict[str | None, Entry] = {}
    heirs = defaultdict(list)
    for heir in map(ledger.__getitem__, path):
        for other in heir.rests_on:
            heirs[other].append(heir)
    for entry in entries:
        for span_id in [
            *entry.used_by,
            *(s for heir in heirs[entry.id] for s in (heir.consequential_at, *heir.used_by)),
        ]:
            reuses.setdefault(span_id, entry)

    def marked(span: Span) -> Span:
        if entry := commits.get(span.id):
            return _harmful(span, _fault(entry), "Commits to", entry)
        if entry := reuses.get(span.id):
            fault: Fault = "unsupported_commitment" if span.stage == "finalize" else "overanchoring"
            return _harmful(span, fault, "Relies on", entry)
        return span

    return [marked(span) for span in spans]


def _fails(entry: Entry) -> bool:
    return entry.verdict is not None and entry.verdict.support in _BLOCKING


def _harmful(span: Span, fault: Fault, act: str, entry: Entry) -> Span:
    assert entry.verdict is not None
    reason = f"{act} claim {entry.id}, whose support is {entry.verdict.support}."
    return span.model_copy(update={"kind": "harmful", "fault": fault, "reason": reason})


def _fault(entry: Entry) -> Fault:
    assert entry.verdict is not None
    if entry.verdict.fault:
        return entry.verdict.fault
    if entry.verdict.support == "conflicting":
        return "source_misuse"
    if entry.type == "constraint" or (entry.role == "answer" and entry.verdict.support == "weak"):
        return "constraint_check_omission"
    return "unsupported_commitment" if entry.verdict.support == "missing" else "source_verification"
