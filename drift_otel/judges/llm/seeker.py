"""The Support Seeker: has the model grade claims against retrieved passages, and checks what it says."""

from collections.abc import Sequence
from dataclasses import dataclass

from drift_otel.engine.case import Case, Entry
from drift_otel.engine.evidence.index import Passage
from drift_otel.judges.checks import exact
from drift_otel.judges.checks.mismatch import CONFLICTS, Mismatch
from drift_otel.judges.llm import sources
from drift_otel.judges.llm.model import Model
from drift_otel.judges.llm.outline import brief
from drift_otel.judges.llm.prompt import Json, Request, parts
from drift_otel.judges.llm.replies import Grade, Graded
from drift_otel.model.report import Support, Verdict
from drift_otel.text.sentences import shorten

_RISKS: dict[Support, float] = {"direct": 0.0, "weak": 0.3, "missing": 0.8, "conflicting": 0.95}
_ROOM_A_CLAIM = 900
_LEAST_ROOM = 3000
_ROOM_FOR_RIVALS = 4500
"""Bytes of passages about the task itself, which show whether another answer fits better."""
_MOST_A_REQUEST = 12


@dataclass(frozen=True, slots=True)
class _Asked:
    entry: Entry
    passages: list[Passage]
    mismatches: Sequence[Mismatch]


def grade(model: Model, case: Case, entries: Sequence[Entry]) -> list[Verdict]:
    if not case.evidence.passages:
        return [Verdict(support="missing", reason="No tool returned anything.", risk=_RISKS["missing"])] * len(entries)
    known: dict[object, Verdict] = case.scratch.setdefault("llm.verdicts", {})

    def key(entry: Entry) -> object:
        """A grade stands until there is more evidence."""
        return entry.text, entry.value, entry.role, len(case.evidence.passages)

    fresh = [_prepare(case, entry) for entry in {key(e): e for e in entries if key(e) not in known}.values()]
    room = model.settings.room * 2 // 3
    most = min(_MOST_A_REQUEST, room // (_ROOM_A_CLAIM + 200))
    groups = parts(fresh, most, lambda _: 1) if fresh else []
    prepared = [_request(case, group, room) for group in groups]
    replies = model.ask(case, [request for request, _ in prepared])
    for group, (_, shown), reply in zip(groups, prepared, replies, strict=True):
        for given in reply.grades:
            if 1 <= given.claim <= len(group):
                one = group[given.claim - 1]
                known[key(one.entry)] = _verdict(one, given, shown)
    omitted = Verdict(support="unchecked", reason="The judge was asked twice and gave it no grade.")
    return [known.get(key(entry), omitted) for entry in entries]


def _prepare(case: Case, entry: Entry) -> _Asked:
    found = exact.check(entry.text, case.evidence, case.question)
    doubts = [passage for mismatch in found.mismatches for passage in mismatch.passages]
    return _Asked(entry, [*doubts, *sources.nearest(case.evidence, entry.text)], found.mismatches)


def _request(case: Case, group: Sequence[_Asked], room: int) -> tuple[Request[Graded], list[sources.Source]]:
    rankings = [one.passages for one in group]
    wanted = max(_LEAST_ROOM, _ROOM_A_CLAIM * len(group))
    data: Json = {}
    if any(one.entry.role in ("answer", "constraint") for one in group):
        last = next(reversed(case.steps.values()))
        data["task"] = brief(case, case.task(last), " ".join(one.entry.text for one in group), min(2500, room // 4))
        rankings.append(sources.nearest(case.evidence, data["task"]))
        wanted += _ROOM_FOR_RIVALS
    shown = sources.choose(case.evidence, rankings, min(wanted, room))
    data["claims"] = [_claim(number, one) for number, one in enumerate(group, 1)]
    data["sources"] = [source.shown() for source in shown]

    def lacks(reply: Graded) -> str:
        left = sorted(set(range(1, len(group) + 1)) - {given.claim for given in reply.grades})
        return f"it gave no grade for claim {', '.join(map(str, left))}" if left else ""

    return Request("seeker", data, Graded, lacks, (len(group), len(group))), shown


def _claim(number: int, one: _Asked) -> Json:
    entry = one.entry
    data = {
        "claim": number,
        "role": entry.role,
        "text": entry.text,
        "answer": entry.value,
        "doubt": " ".join(mismatch.reason for mismatch in one.mismatches[:2]),
    }
    return {key: value for key, value in data.items() if value}


def _verdict(one: _Asked, given: Grade, shown: Sequence[sources.Source]) -> Verdict:
    """The engine lowers a `direct` or `conflicting` that is left without a citation."""
    citations = tuple(dict.fromkeys(c for q in given.quotes for c in sources.locate(shown, q.source, q.words)))
    support: Support = given.support
    reason, fault = shorten(given.reason, 400) or "The judge gave no reason.", None
    if support == "direct" and one.mismatches:
        # An exact check can pick the wrong passage, so it overrules the model outright only on the model's own quote.
        refuting = (m for m in one.mismatches if m.kind in CONFLICTS and m.passages)
        refuted = next((m for m in refuting if all(p.cite() in citations for p in m.passages)), None)
        mismatch = refuted or one.mismatches[0]
        support, reason, fault = "conflicting" if refuted else "weak", mismatch.reason, mismatch.fault
    return Verdict(support=support, reason=reason, citations=citations, risk=_RISKS[support], fault=fault)
