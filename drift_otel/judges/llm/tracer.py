"""The Dependency Tracer: walks the claim graph back from the answer, and has the model say what went wrong."""

from collections.abc import Collection, Iterable, Sequence

from drift_otel.engine import tracer
from drift_otel.engine.case import Case
from drift_otel.engine.claims.ledger import Entry, Ledger
from drift_otel.judges.llm.model import Model
from drift_otel.judges.llm.outline import brief, outline
from drift_otel.judges.llm.prompt import Json, Request, parts, size
from drift_otel.judges.llm.replies import Error, Traced
from drift_otel.model.report import Span
from drift_otel.text.sentences import shorten

_OUTLINE_ROOM = 6000
_NO_ANSWER = "unanswered"


def trace(model: Model, case: Case, spans: list[Span], ledger: Ledger, path: Sequence[str]) -> list[Span]:
    """An error counts only if it is tied to a doubtful claim on the path. If the model names none, a badly
    supported claim still marks the spans that the graph gives.
    """
    doubtful = [
        e for e in map(ledger.__getitem__, path) if e.verdict and e.verdict.support not in ("direct", "unchecked")
    ]
    if not doubtful:
        return spans
    ids = {entry.id for entry in doubtful}
    errors = _ask(model, case, spans, [described(entry, ids) for entry in doubtful], ids)
    if not errors and any(e.verdict and e.verdict.support != "weak" for e in doubtful):
        return tracer.trace(spans, ledger, path)
    return marked(spans, errors)


def trace_unanswered(model: Model, case: Case, spans: list[Span]) -> list[Span]:
    """A run without an answer has no graph to walk, so the model is asked where it left the way to one."""
    claim = {"id": _NO_ANSWER, "text": "The run ended without an answer to its task."}
    return marked(spans, _ask(model, case, spans, [claim], {_NO_ANSWER}))


def described(entry: Entry, shown: Collection[str]) -> Json:
    data = {
        "id": entry.id,
        "text": entry.text,
        "support": entry.verdict and entry.verdict.support,
        "why": entry.verdict and entry.verdict.reason,
        "raised": entry.introduced_at,
        "committed": entry.consequential_at,
        "reused": entry.used_by,
        "rests_on": [other for other in entry.rests_on if other in shown],
    }
    return {key: value for key, value in data.items() if value}


def marked(spans: Sequence[Span], errors: Iterable[Error]) -> list[Span]:
    found = {error.span: error for error in reversed(list(errors))}
    return [
        span.model_copy(update={"kind": "harmful", "fault": error.fault, "reason": shorten(error.reason, 400)})
        if (error := found.get(span.id))
        else span
        for span in spans
    ]


def _ask(model: Model, case: Case, spans: Sequence[Span], claims: list[Json], ids: set[str]) -> list[Error]:
    room, focus = model.settings.room, " ".join(claim["text"] for claim in claims)
    task = brief(case, case.question, focus, min(2500, room // 5))
    steps = outline(case, spans, f"{task} {focus}", min(_OUTLINE_ROOM, room // 2))
    known = {span.id for span in spans}

    def sound(error: Error) -> bool:
        return error.span in known and error.claim in ids

    requests = []
    for some in parts(claims, room // 3):
        outlines = parts(steps, room - size(task) - size(some))
        for number, part in enumerate(outlines, 1):
            heading = {"part": f"{number} of {len(outlines)}"} if len(outlines) > 1 else {}
            data = {**heading, "task": task, "claims": some, "steps": part}
            requests.append(Request("tracer", data, Traced, items=len(part)))
    return [error for reply in model.ask(case, requests) for error in reply.errors if sound(error)]
