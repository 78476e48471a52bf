"""The Support Seeker: has the model grade every sentence against the run, in at most two rounds of requests."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from drift_otel.engine.case import Case
from drift_otel.engine.claims.ledger import Entry
from drift_otel.engine.evidence.index import Passage
from drift_otel.engine.seeker import OUT_OF_TIME
from drift_otel.judges.checks.comparison import Comparison
from drift_otel.judges.llm import verdicts
from drift_otel.judges.llm.model import Model, cause
from drift_otel.judges.llm.prompt import BadReply, Request, one_line, parts, size
from drift_otel.judges.llm.replies import Graded
from drift_otel.judges.llm.transcript import Transcript, site
from drift_otel.model.report import Verdict
from drift_otel.text.sentences import shorten

_USUAL_BATCH = 40
"""Sentences in a request. More go into one only so that all of an answer's requests can be in flight together."""
_TOKENS_A_GRADE = 80
_LONGEST_CONTEXT = 240
_MARKS = {"answer": "[answer] ", "constraint": "[condition] ", "premise": "[premise] "}
_SELECTED = "The run did not fit the judge's context, so it was read in parts (DRIFT_LLM_CONTEXT)."


def grade(model: Model, case: Case, entries: Sequence[Entry]) -> list[Verdict | None]:
    """A grade stands until there is more evidence, so a sentence is not paid for twice."""
    known: dict[object, Verdict | None] = case.scratch.setdefault("llm.verdicts", {})
    keys = [(entry.identity, entry.role, len(case.evidence.steps)) for entry in entries]
    fresh = {key: entry for key, entry in zip(keys, entries, strict=True) if key not in known}
    found = dict(zip(fresh, _Search(model, case, list(fresh.values())).run(), strict=True)) if fresh else {}
    known.update({key: verdict for key, verdict in found.items() if not verdict or verdict.support != "unchecked"})
    return [found[key] if key in found else known[key] for key in keys]


@dataclass(frozen=True, slots=True)
class _Reading:
    """Some of the claims, by index, and the passages to show with them. None is the whole run."""

    claims: list[int]
    shown: list[Passage] | None
    complaint: str = ""


class _Search:
    """The first round shows the whole run, or what bears most on the claims. The second asks again for what was left
    out, and looks through the rest of the run for what seemed to be missing.
    """

    def __init__(self, model: Model, case: Case, entries: Sequence[Entry]) -> None:
        self._model, self._case, self._transcript = model, case, Transcript(case)
        self._claims = [Comparison(entry, case.evidence, case.question) for entry in entries]
        self._whole = self._transcript.written()
        delivered = next((s for s in reversed(case.steps.values()) if s.kind in ("handoff", "answer")), None)
        self._task = _abridged(case.task(delivered), model.settings.room // 12) if delivered else ""
        self._found: defaultdict[int, list[Verdict | None]] = defaultdict(list)
        self._failed: dict[int, Exception] = {}

    def run(self) -> list[Verdict | None]:
        asked = [index for index, claim in enumerate(self._claims) if claim.entry.role != "argument"]
        first = [_Reading(batch, self._selection(batch)) for batch in self._batches(asked)]
        self._read(first)
        again = []
        for reading in first:
            if left := [index for index in reading.claims if isinstance(self._failed.get(index), BadReply)]:
                again.append(_Reading(left, reading.shown, str(self._failed[left[0]])))
        for reading in again:
            for index in reading.claims:
                del self._failed[index]
        self._read([*again, *self._rest(first)])
        return [self._verdict(index) for index in range(len(self._claims))]

    def _batches(self, claims: list[int]) -> Iterator[list[int]]:
        settings = self._model.settings
        count = min(math.ceil(len(claims) / _USUAL_BATCH), settings.concurrency) or 1
        most = min(math.ceil(len(claims) / count), settings.reply_tokens // _TOKENS_A_GRADE)
        for start in range(0, len(claims), most or 1):
            yield from parts(claims[start : start + most], settings.room // 3, lambda i: size(self._listed([i])))

    def _room(self, batch: list[int]) -> int:
        return self._model.settings.room - size(self._task) - size(self._listed(batch))

    def _selection(self, batch: list[int]) -> list[Passage] | None:
        if sum(len(text.encode()) for text in self._whole) <= self._room(batch):
            return None
        self._case.notes.append(_SELECTED)
        return next(self._transcript.packed(self._by_bearing(batch), self._room(batch)), [])

    def _by_bearing(self, batch: list[int]) -> list[Passage]:
        """Each claim's best passages in turn, then the pages and records that they are from, then the latest."""
        rankings = [self._claims[index].ranking for index in batch if self._case.proceed()]
        ranked = [passage for rank in itertools.zip_longest(*rankings) for passage in rank if passage]
        best, passages = ranked[: 4 * len(batch)], self._case.evidence.passages
        around = (
            other
            for passage in best
            for other in passages[max(0, passage.index - 6) : passage.index + 12]
            if other.step is passage.step
        )
        return list(dict.fromkeys([*best, *around, *ranked, *reversed(self._transcript.passages)]))

    def _rest(self, first: list[_Reading]) -> Iterator[_Reading]:
        """Each part of the rest comes with the claims' best passages, as it may hold only one hop of a claim."""
        shown = {index: reading.shown for reading in first for index in reading.claims if reading.shown is not None}
        unfound = [
            index
            for index in shown
            if index not in self._failed
            and self._claims[index].entry.role not in ("premise", "constraint")
            and all(verdict and verdict.support == "missing" for verdict in self._found[index])
        ]
        for batch in self._batches(unfound):
            read = set.intersection(*(set(shown[index]) for index in batch))
            room = self._room(batch)
            best = next(self._transcript.packed(self._by_bearing(batch), room // 5), [])
            rest = (passage for passage in self._transcript.passages if passage not in read)
            yield from (_Reading(batch, [*best, *part]) for part in self._transcript.packed(rest, room - room // 5))

    def _read(self, readings: list[_Reading]) -> None:
        results = self._model.attempt(self._case, [self._request(reading) for reading in readings])
        for reading, result in zip(readings, results, strict=True):
            for number, index in enumerate(reading.claims, 1):
                if isinstance(result, Exception):
                    self._failed[index] = result
                elif grades := [given for given in result.grades if given.id == number]:
                    self._found[index].append(verdicts.given(self._claims[index], grades, self._transcript))
                elif number in result.no_claim:
                    self._found[index].append(None)
                else:
                    self._failed[index] = BadReply("it left sentences out")

    def _request(self, reading: _Reading) -> Request[Graded]:
        evidence = self._whole if reading.shown is None else self._transcript.written(reading.shown)
        shown = self._transcript.passages if reading.shown is None else reading.shown
        outdated = sorted({passage.index for passage in shown if passage in self._case.evidence.superseded})
        lines = ["# End of the record" if reading.shown is None else "# End of this part of the record"]
        lines += [f"Lines that a later result replaced: {', '.join(map(str, outdated))}"] * bool(outdated)
        lines += [f"# The task: {self._task}"] * bool(self._task)
        wanted = set(range(1, len(reading.claims) + 1))

        def is_complete(reply: Graded) -> bool:
            return wanted <= {*reply.no_claim, *(given.id for given in reply.grades)}

        data = "\n".join([*lines, "# The sentences to check", *self._listed(reading.claims)])
        return Request("seeker", data, Graded, evidence, len(wanted), is_complete, reading.complaint)

    def _listed(self, batch: list[int]) -> list[str]:
        """A sentence's lead-in is given where it changes, unless it is the sentence before."""
        lines, before = [], Entry("", "")
        for number, entry in enumerate((self._claims[index].entry for index in batch), 1):
            is_known = entry.context == before.context or entry.context.rstrip(":") == before.text.rstrip(":")
            if entry.context and not is_known and entry.role not in _MARKS:
                lines.append(f"following: {one_line(entry.context[-_LONGEST_CONTEXT:])}")
            cites = [*(f"[{mark}]" for mark in entry.references), *dict.fromkeys(map(site, entry.urls))]
            text = entry.value if entry.role == "answer" else entry.text
            text += f" (cites {' '.join(cites)})" if cites else ""
            lines.append(f"S{number} {_MARKS.get(entry.role, '')}{one_line(text)}")
            before = entry
        return lines

    def _verdict(self, index: int) -> Verdict | None:
        if not self._case.proceed():
            return OUT_OF_TIME
        found, failure = self._found[index], self._failed.get(index)
        verdict = verdicts.combined(found)
        if failure and (not found or (verdict and verdict.support == "missing")):
            return Verdict(support="unchecked", reason=f"The judge failed: {cause(failure)}.")
        return verdicts.checked(self._claims[index], verdict)


def _abridged(task: str, width: int) -> str:
    """A long task asks at its beginning or at its end. What lies between is among the evidence."""
    return one_line(task if len(task) <= width else f"{shorten(task, width // 2)} … {task[-width // 2 :]}")
