"""Holds "open Monday to Friday, 9 am to 5 pm" to a timetable that lists each day by itself."""

import re
from dataclasses import dataclass

from drift_otel.engine.evidence.index import Evidence, Passage
from drift_otel.judges.checks.mismatch import Findings, Mismatch
from drift_otel.text import quantities
from drift_otel.text.words import terms

DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

_DAY = rf"(?:{'|'.join(DAYS)})s?"
_TO = r"\s*(?:to|through|thru|until|till|[-–—])\s*"
_DAY_TERM = re.compile(
    rf"(?P<first>{_DAY})(?:{_TO}(?P<last>{_DAY}))?|(?P<week>weekdays?)|(?P<end>weekends?)"
    r"|daily|every ?day(?: of the week)?|(?:seven|7) days(?: a week)?|all week",
    re.IGNORECASE,
)
_AND = re.compile(r"[\s,&]*(?:and )?(?:on )?", re.IGNORECASE)
_RANGE = re.compile(rf"{_TO}|\s*and(?: clos\w+ at)?\s*", re.IGNORECASE)
_SHUT_BEFORE = re.compile(r"\b(?:closed|except|excluding|exception|not open)\b[a-z ]{0,14}$", re.IGNORECASE)
_SHUT_AFTER = re.compile(r"[a-z ,:]{0,20}\bclosed\b(?! on| every)", re.IGNORECASE)
_ABOUT_HOURS = re.compile(r"\b(?:opens?|closed?|closes|hours|operat\w+)\b", re.IGNORECASE)
_LOOSE = re.compile(r"\b(?:var(?:y|ies|ying|ious|ied)|rang\w+|most|different|extended|depending|later|shorter)\b", re.I)

Hours = tuple[float, ...]
"""Minutes after midnight: from and to, or one time alone."""


@dataclass(slots=True)
class _Days:
    days: set[int]
    start: int
    end: int
    shut: bool = False


def check(text: str, evidence: Evidence) -> Findings:
    groups = _groups(text) if _ABOUT_HOURS.search(text) else []
    table = _timetable(evidence) if groups else {}
    if not table:
        return Findings()
    times = _times(text)
    for group in groups:
        # "Every day, but later on Fridays": a day belongs to the narrowest mention of it.
        own = group.days.difference(*(other.days for other in groups if len(other.days) < len(group.days)))
        offered = [] if _LOOSE.search(text) else _beside(group, times)
        for day in sorted(own):
            if wrong := _wrong(day, group, offered, table):
                cited = (table[day][1],) if day in table else tuple(passage for _, passage in table.values())[:3]
                return Findings((Mismatch("schedule", wrong, cited, "extraction_parsing"),))
    said = [text[group.start : group.end] for group in groups] + _ABOUT_HOURS.findall(text)
    days = sorted(set(table) & set().union(*(group.days for group in groups)))
    return Findings(confirmed=frozenset(terms(" ".join(said))), passages=tuple(table[day][1] for day in days[:2]))


def _wrong(day: int, group: _Days, offered: list[Hours], table: dict[int, tuple[Hours, Passage]]) -> str:
    name = DAYS[day].capitalize()
    if day not in table:
        return "" if group.shut or group.days == set(range(5)) else f"The timetable has no hours for {name}."
    hours, passage = table[day]
    if hours[0] == hours[1]:
        return ""  # Such hours stand for "closed" in some records, and for "always open" in others.
    if any(time == hours or (len(time) == 1 and time[0] in hours) for time in offered):
        return ""
    return f"The timetable says “{passage.text}”." if group.shut or any(len(time) > 1 for time in offered) else ""


def _groups(text: str) -> list[_Days]:
    """Each mention of days, with a list such as "Monday, Thursday and Friday" as one."""
    groups: list[_Days] = []
    for match in _DAY_TERM.finditer(text):
        days = _days(match)
        if groups and len(groups[-1].days) < 7 and _AND.fullmatch(text, groups[-1].end, match.start()):
            groups[-1].days |= days
            groups[-1].end = match.end()
        else:
            groups.append(_Days(days, match.start(), match.end()))
    for group in groups:
        group.shut = bool(_SHUT_BEFORE.search(text, 0, group.start) or _SHUT_AFTER.match(text, group.end))
    return groups


def _days(match: re.Match[str]) -> set[int]:
    if match["first"]:
        first, last = (DAYS.index(day.lower().rstrip("s")) for day in (match["first"], match["last"] or match["first"]))
        return {(first + step) % 7 for step in range((last - first) % 7 + 1)}
    return set(range(5) if match["week"] else (5, 6) if match["end"] else range(7))


def _times(text: str) -> list[tuple[int, Hours]]:
    clocks = [q for q in quantities.find(text) if q.kind == "clock"]
    found: list[tuple[int, Hours]] = []
    while clocks:
        first = clocks.pop(0)
        ranged = clocks and _RANGE.fullmatch(text, first.start + len(first.text), clocks[0].start)
        found.append((first.start, (first.value, clocks.pop(0).value) if ranged else (first.value,)))
    return found


def _beside(group: _Days, times: list[tuple[int, Hours]]) -> list[Hours]:
    """Hours may come before their days or after them, so either neighbour will do."""
    before = [hours for start, hours in times if start < group.start]
    after = [hours for start, hours in times if start > group.start]
    return before[-1:] + after[:1]


def _timetable(evidence: Evidence) -> dict[int, tuple[Hours, Passage]]:
    """The one timetable in the evidence. Nothing if there are several, as a claim may be about any of them."""
    table: dict[int, tuple[Hours, Passage]] = {}
    for day, name in enumerate(DAYS):
        for passage in evidence.containing(terms(name)[0])[:50]:
            groups, ranges = _groups(passage.text), [t for t in _times(passage.text) if len(t[1]) > 1]
            if len(passage.text) < 60 and ranges and len(groups) == 1:
                if groups[0].days != {day} or len(ranges) > 1 or table.get(day, ranges[0][1:])[0] != ranges[0][1]:
                    return {}
                table[day] = ranges[0][1], passage
    return table if len(table) > 1 else {}
