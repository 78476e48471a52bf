"""What smolagents and its forks wrap around tasks, reports and executed code."""

import re
from collections.abc import Iterable

from drift_otel.conversation.values import mapping, parsed, text

LOGS = "Execution logs:\n"
"""How the observation of a step that ran code begins."""

LAST_OUTPUT = "Last output from code snippet:\n"
_TASK = re.compile(
    r"You're a helpful agent named '([^\n]*)'\.\s+You have been submitted this task by your manager\.\s+-+"
)
_AFTER_TASK = "\n---\nYou're helping your manager"
_REPORT = re.compile(r"Here is the final answer from your managed agent '[^'\n]*':\s*")
_SUMMARY = "For more detail, find below a summary of this agent's work:"
_CODE = re.compile(r"(?:```(?:py|python)?[ \t]*\n|<code>)(.*?)(?:```|</code>|\Z)", re.DOTALL)
_NUMBER = re.compile(r"-?\d[\d,.]*")


def managed(task: str) -> tuple[str, str]:
    """The name of a managed agent and what it was asked. For any other task, no name and the task as it is."""
    match = _TASK.match(task)
    if match is None:
        return "", task
    return match[1], task[match.end() :].partition(_AFTER_TASK)[0].strip().removeprefix("Task:").strip()


def code(reply: str) -> str:
    """The code that a model's reply asks to run."""
    return "\n\n".join(block.strip() for block in _CODE.findall(reply)) or text(
        mapping(parsed(reply)).get("code", reply)
    )


def without_code(reply: str) -> str:
    return _CODE.sub("", reply)


def printed(observation: str, source: str, recorded: Iterable[str], is_final: bool = False) -> str:
    """What code itself produced. `recorded` has the reports and tool results that are steps of their own.

    The value given to `final_answer` stays only if it is a number that the code worked out.
    """
    logs, _, last = observation.removeprefix(LOGS).partition(LAST_OUTPUT)
    if last.strip() == "None" or (is_final and (not _NUMBER.fullmatch(last.strip()) or last.strip() in source)):
        last = ""
    known = sorted(filter(None, (said.strip() for said in recorded)), key=len, reverse=True)
    lines = [line for part in (logs, last) for line in _without(part, known).splitlines()]
    # The label printed in front of a report is all that is left of it.
    return "" if all(line.strip() in source for line in lines) else "\n".join(lines).strip()


def _without(output: str, known: list[str]) -> str:
    own, *reports = _REPORT.split(output)
    for report in reports:
        whole = next((said for said in known if report.startswith(said)), None)
        if _SUMMARY in report or whole is None:  # Cut short or respelled, it reaches as far as we can tell.
            own += report.rpartition("</summary_of_work>")[2] if "</summary_of_work>" in report else ""
        else:
            own += report[len(whole) :]
    for said in known:
        if len(said) > 20 or own.strip() == said:  # A shorter one may be there by chance.
            own = own.replace(said, "")
    return own
