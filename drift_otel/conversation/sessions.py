"""Puts a sub-agent's conversation, recorded apart from its parent's, in front of the report that it returned."""

from collections import Counter
from dataclasses import dataclass, replace

from drift_otel.conversation import chat
from drift_otel.model.run import Step


@dataclass(frozen=True, slots=True, eq=False)
class Session:
    name: str
    steps: list[Step]
    """Read as if it were the main agent: its task is a `user` step, and its report the `answer`."""

    @property
    def report(self) -> str:
        return self.steps[-1].output.strip() if self.steps and self.steps[-1].kind == "answer" else ""


def nest(steps: list[Step], sessions: list[Session]) -> list[Step]:
    """A session goes with the result that holds its report, or else with the next call to an agent of its name."""
    if not sessions:
        return steps
    left, paired = list(sessions), dict[str, Session]()
    for by_report in (True, False):
        for step in steps:
            if step.kind in ("tool", "handoff") and step.id not in paired:
                found = (s for s in left if s.name == step.name and (not by_report or _returned(s, step)))
                if session := next(found, None):
                    paired[step.id] = session
                    left.remove(session)

    calls: Counter[str] = Counter()
    has_answer = bool(steps) and steps[-1].kind == "answer"
    nested: list[Step] = []
    for step in steps[: len(steps) - has_answer]:
        if step.id in paired or step.kind == "handoff":
            step = replace(step, agent=chat.sub_agent("main", step.name, calls))
        if session := paired.get(step.id):
            nested += _moved(session, step.agent)
            task = step.input if step.kind == "handoff" else chat.principal(step.input)
            gap = "" if step.gap == chat.UNSEEN_AGENT else step.gap
            step = replace(step, kind="handoff", input=task, gap=gap, start_ns=step.end_ns)
        nested.append(step)
    for session in left:  # The parent's history was rolled back, or the log ends here. What its tools returned stands.
        nested += _moved(session, chat.sub_agent("main", session.name, calls))
    return nested + steps[len(steps) - has_answer :]


def _returned(session: Session, step: Step) -> bool:
    return bool(session.report) and session.report in step.output


def _moved(session: Session, path: str) -> list[Step]:
    return [
        replace(step, agent=path + step.agent.removeprefix("main"), kind="llm" if step.kind == "answer" else step.kind)
        for step in session.steps
        if step.kind != "user" or step.name == "system"
    ]
