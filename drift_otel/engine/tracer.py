"""The Dependency Tracer: walks back from the answer, and marks the spans that carried a badly supported claim to it."""

from collections.abc import Iterable, Sequence

from drift_otel.engine.case import Entry, Ledger
from drift_otel.report import Fault, Span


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


def culprits(ledger: Ledger, path: Sequence[str]) -> list[Entry]:
    """The claims that caused the decision. Weak ones count only where nothing is missing or contradicted."""
    for grades in (("conflicting", "missing"), ("weak",)):
        if found := [e for e in map(ledger.__getitem__, path) if e.verdict and e.verdict.support in grades]:
            return found
    return []


def trace(spans: list[Span], ledger: Ledger, path: Sequence[str]) -> list[Span]:
    entries = culprits(ledger, path)
    faults: dict[str | None, Fault] = {}
    for entry in entries:
        faults.setdefault(entry.consequential_at, _fault(entry))
    tainted = {entry.id for entry in entries}
    heirs = [ledger[i] for i in path if not tainted.isdisjoint(ledger[i].rests_on)]
    reuses = [span for entry in entries + heirs for span in entry.used_by] + [e.consequential_at for e in heirs]
    for span in spans:
        if span.id in reuses:
            faults.setdefault(span.id, "unsupported_commitment" if span.stage == "finalize" else "overanchoring")
    return [s.model_copy(update={"kind": "harmful", "fault": faults[s.id]}) if s.id in faults else s for s in spans]


def _fault(entry: Entry) -> Fault:
    assert entry.verdict is not None
    if entry.verdict.fault:
        return entry.verdict.fault
    if entry.verdict.support == "conflicting":
        return "source_misuse"
    if entry.type == "constraint" or (entry.role == "answer" and entry.verdict.support == "weak"):
        return "constraint_check_omission"
    return "unsupported_commitment" if entry.verdict.support == "missing" else "source_verification"
