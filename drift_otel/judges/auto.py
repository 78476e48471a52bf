"""The `auto` judge: the agent's own model, on text that it has had already, and the local judge for all else."""

import copy
import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Self

from drift_otel.engine.case import Case
from drift_otel.engine.claims.ledger import Entry
from drift_otel.engine.judge import Judge
from drift_otel.engine.review import Review
from drift_otel.errors import JudgeError
from drift_otel.judges.allowance import HOURLY
from drift_otel.judges.llm.judge import LLMJudge
from drift_otel.judges.llm.model import Model, Silence
from drift_otel.judges.llm.record.screen import SeenScreen
from drift_otel.judges.llm.record.transcript import Transcript
from drift_otel.judges.llm.review import Reviewer
from drift_otel.judges.llm.writes import WriteReviewer
from drift_otel.judges.own import choice
from drift_otel.judges.own.choice import Choice
from drift_otel.judges.own.contacts import Contact
from drift_otel.judges.own.seen import Seen
from drift_otel.judges.own.standby import Standby
from drift_otel.model.report import Verdict
from drift_otel.model.run import Step
from drift_otel.text.personal import redact

Finish = Callable[[], Review]

_log = logging.getLogger("drift_otel")
_said: dict[str, object] = {}

_FIRST_USE = (
    "drift-otel: the agent's own model, {model}, judges its answers, which costs tokens. "
    'For another judge, use drift.configure(judge="local") or --judge local.'
)
_NO_MODEL = "The agent called no model that drift-otel can ask."
_NOT_LIVE = "The run is not live, so its model cannot be asked."
_MODELS_SHARE = 0.6
"""Of an audit's timeout. The rest is left for the local judge."""


class AutoJudge(Judge):
    name = "auto"

    def __init__(self, local: Judge) -> None:
        self.strictness = local.strictness
        self._local, self._own = local, LLMJudge("", provider="agent")
        self.most_requests = self._own.most_requests
        self._is_live = True

    def with_strictness(self, strictness: float) -> Self:
        changed = super().with_strictness(strictness)
        changed._local = self._local.with_strictness(strictness)
        return changed

    def offline(self) -> Self:
        self._local.prepare()
        changed = copy.copy(self)
        changed.name, changed._is_live = self._local.name, False
        return changed

    def prepare(self) -> None:
        """A live run may never need the local judge, so it is not fetched."""
        self._own.prepare()

    def grade(self, case: Case, entries: Sequence[Entry]) -> Sequence[Verdict | None]:
        return self._local.grade(case, entries)

    def review(self, case: Case, step: Step) -> Review:
        def by_model(model: Model, standby: Standby) -> Finish:
            return Reviewer(model, case, step, standby).both_rounds

        return self._begin(case, step, by_model, lambda: partial(self._local.review, case, step))()

    def review_write(self, case: Case, step: Step, *, has_run: bool) -> Finish:
        def by_model(model: Model, standby: Standby) -> Finish:
            return WriteReviewer(model, case, step, standby).begin(has_run=has_run)

        return self._begin(case, step, by_model, partial(self._local.review_write, case, step, has_run=has_run))

    def reason_not_to_ask(self, case: Case, step: Step, chosen: Choice) -> str:
        """Why the local judge takes this checkpoint from the agent's model, as a sentence. Empty if it does not."""
        if HOURLY.is_spent:
            _say_once("cap", f"drift-otel: the {self._local.name} judge stands in, as {HOURLY.refusal}.")
            return f"{HOURLY.refusal.capitalize()}."
        if chosen.contact in _silent(case):
            return "The agent's model did not reply in time earlier in this run."
        if not choice.has_some_of(Seen.of(case, chosen.contact), step):
            return "The agent's model neither wrote this text nor was sent it."
        return ""

    def _begin(
        self, case: Case, step: Step, by_model: Callable[[Model, Standby], Finish], locally: Callable[[], Finish]
    ) -> Finish:
        """`by_model` and `locally` each begin the review, and give what completes it."""

        def stand_in(reason: str) -> Finish:
            finish = locally()
            return lambda: replace(finish(), judge=self._local.name, judge_reason=reason)

        if not self._is_live or case.contacts is None:
            return stand_in(_NOT_LIVE)
        if (chosen := choice.choose(case, step)) is None:
            return stand_in(_NO_MODEL)
        if reason := self.reason_not_to_ask(case, step, chosen):
            return stand_in(reason)
        _say_once("first use", _FIRST_USE.format(model=chosen.model.name))
        screen = SeenScreen(case, Seen.of(case, chosen.contact))
        with Transcript.of(case).behind(screen):
            finish = by_model(self._own.agents_model(chosen, _MODELS_SHARE * case.timeout), Standby(case, self._local))

        def finish_or_stand_in() -> Review:
            try:
                with Transcript.of(case).behind(screen):
                    return choice.credited(finish(), chosen)
            except JudgeError as error:
                return stand_in(self._failed(case, chosen, error))()

        return finish_or_stand_in

    def _failed(self, case: Case, chosen: Choice, error: JudgeError) -> str:
        reason = redact(f"The agent's model, {chosen.model.name}, could not judge: {str(error).rstrip('.')}.")
        if isinstance(error, Silence):
            _silent(case).add(chosen.contact)
        _say_once("failure", f"drift-otel: the {self._local.name} judge stands in. {reason}")
        case.notes.append(reason)
        return reason


def _silent(case: Case) -> set[Contact]:
    silent: set[Contact] = case.scratch.setdefault("auto.silent", set())
    return silent


def _say_once(kind: str, message: str) -> None:
    """As a warning, since Python shows no lower level unless the program asks for it."""
    if _said.setdefault(kind, mine := object()) is mine:
        _log.warning("%s", redact(message))
