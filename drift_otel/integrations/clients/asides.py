"""Text that comes in the same reply as a tool call, in a hand-written loop that no agent encloses.

The program has it at once, and may show it or stop there. So a wrong figure in it is treated as a wrong answer is.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from drift_otel.config import ChosenJudge
from drift_otel.conversation import chat, messages
from drift_otel.conversation.values import parsed
from drift_otel.gate.policy import Answer
from drift_otel.integrations.clients.unanswered import UNANSWERED
from drift_otel.live.values import answers
from drift_otel.model.run import Run, Step
from drift_otel.providers.exchange import Exchange
from drift_otel.runtime import rollout, runner
from drift_otel.runtime.pending import Pending
from drift_otel.text import quantities, sentences
from drift_otel.text.lexicon import pattern

if TYPE_CHECKING:
    from drift_otel.model.report import Report
    from drift_otel.runtime.lanes import Proceed

OnWords = Callable[[Answer], object]

_FIGURE = re.compile(r"\d")
_EXACT_CHECKS = ChosenJudge("rules")


class Turn:
    """What the model has said with its calls since the user last spoke, as one request knows it."""

    _latest = ""
    """The text of this request's reply, if that asks for a tool. It becomes the answer if it is wrong."""
    _is_silent = False
    """Whether that reply has no words at all, as after a content filter."""
    _unreported: Sequence[str] = ()
    """What earlier replies said. The program may have left it out of its history."""

    def take_over(self, exchange: Exchange) -> None:
        """The results of the earlier calls have come, so their words need no report of their own."""
        self._unreported = [*self._unreported, *UNANSWERED.take(exchange.history)]

    def hear(self, words: str, is_interim: bool) -> None:
        self._latest = chat.beside_calls(words) if is_interim else ""
        self._is_silent = not words.strip()

    def earlier(self, steps: Sequence[Step]) -> list[str]:
        start = max((index for index, step in enumerate(steps) if step.sets_task), default=0)
        in_history = (messages.without_thinking(step.output) for step in steps[start:] if step.kind == "llm")
        return list(dict.fromkeys([*self._unreported, *in_history]))

    def await_results(self, exchange: Exchange, steps: Sequence[Step], flag: OnWords, is_in_run: bool) -> None:
        """Sees that the turn gets a report, even if no answer follows."""
        said = [*self.earlier(steps), self._latest]
        last = of_turn(said)
        calls = [call for message in exchange.replied for call in message.calls]
        if not calls:
            if not is_in_run and (last.text or self._is_silent):
                flag(last)
            return
        if exchange.is_call_forced and _has_results(steps) and (given := parsed(calls[-1].arguments)):
            last = answers.with_asides(answers.read(given), said if last.text else ())
        if last.text:
            UNANSWERED.add([*exchange.history, *exchange.replied], said, partial(flag, last))

    def screen(
        self, exchange: Exchange, steps: Sequence[Step], if_wrong: OnWords, awaited: bool
    ) -> "Pending[Report] | None":
        """Puts the exact checks to the latest words. They cost no request, so the judge is asked only if they fail."""
        aside = answers.with_asides(Answer(""), [self._latest])
        if not _has_results(steps) or not (_FIGURE.search(aside.text) or quantities.find(aside.text)):
            return None
        settings, run = rollout.current(), Run("", (*steps, Step("aside", "answer", aside.text)))

        def audit(proceed: "Proceed") -> "Report":
            from drift_otel.engine.case import Case

            return runner.audit(run, _EXACT_CHECKS, Case(proceed=proceed))

        def arrived(report: "Report", _: object) -> None:
            if report.decision == "block":
                UNANSWERED.take([*exchange.history, *exchange.replied])
                if_wrong(aside)

        pending: Pending[Report] = Pending(run, settings, lambda report: report, arrived)
        pending.start(object(), audit, final=False, awaited=awaited)
        return pending if awaited else None


def of_turn(said: Sequence[str]) -> Answer:
    """Empty if the model has only said what it will do next."""
    is_only_plans = all(_is_plan(sentence) for words in said for sentence in sentences.split(words))
    return Answer("") if is_only_plans else answers.with_asides(Answer(""), said)


def _has_results(steps: Sequence[Step]) -> bool:
    return any(step.kind in ("tool", "handoff") for step in steps)


def _is_plan(sentence: str) -> bool:
    return pattern("intent").match(sentence) is not None and not _FIGURE.search(sentence)
