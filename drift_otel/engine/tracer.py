"""The Dependency Tracer: walks back from the answer, and marks the spans that carried a badly supported claim to it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from drift_otel.engine.case import Entry, Ledger
from drift_otel.model.report import Fault, Span


def path_from(ledger: Ledger, delivered: Iterable[Entry]) -> list[str]:
    """The ids of the delivered claims and of all that they rest on."""
    path = dict.fromkeys(entry.id for entry in delivered if entry.role != "guess")
    pending = list(path)
    while pending:
        for other in ledger[pending.pop()].rests_on:
            if other in ledger and other not in path:
                path[other] = None
                pending.append(other)
    return list(path)


def freed(ledger: Ledger, entry: Entry) -> Entry:
    """A directly supported claim, without the doubtful ones that it only repeated. Their flourishes are not its own."""
    if not entry.direct:
        return entry
    return replace(entry, rests_on=tuple(i for i in entry.rests_on if i not in entry.restates or ledger[i].direct))


def culprits(ledger: Ledger, path: Sequence[str]) -> list[Entry]:
    """The claims that caused the decision. Weak ones count only where nothing is missing or contradicted."""
    for grades in (("conflicting", "missing"), ("weak",)):
        if found := [e for e in map(ledger.__getitem__, path) if e.verdict and e.verdict.support in grades]:
            return found
    return []


def trace(spans: list[Span], ledger: Ledger, path: Sequence[str]) -> list[Span]:
    entries = culprits(ledger, path)
    commits = {entry.consequential_at: entry for entry in reversed(entries)}
    reuses: dict[str | None, Entry] = {}
    for entry in entries:
        heirs = [ledger[i] for i in path if entry.id in ledger[i].rests_on]
        for span_id in [*entry.used_by, *(s for heir in heirs for s in (heir.consequential_at, *heir.used_by))]:
            reuses.setdefault(span_id, entry)

    def marked(span: Span) -> Span:
        if entry := commits.get(span.id):
            return _harmful(span, _fault(entry), "Commits to", entry)
        if entry := reuses.get(span.id):
            fault: Fault = "unsupported_commitment" if span.stage == "finalize" else "overanchoring"
            return _harmful(span, fault, "Relies on", entry)
        return span

    return [marked(span) for span in spans]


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
