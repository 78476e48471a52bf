"""Small runs, written step by step."""

import json
from dataclasses import replace

from drift_otel import judges
from drift_otel.engine import audit as engine
from drift_otel.model.run import Run, Step

RULES = judges.create("rules")


def asks(text):
    return Step("", "user", text)


def says(text, agent="main"):
    return Step("", "llm", text, agent=agent)


def tool(result, arguments=None, name="search", **more):
    result = result if isinstance(result, str) else json.dumps(result)
    return Step("", "tool", result, json.dumps(arguments or {"query": "lookup"}), name, **more)


def hands_off(report, task, agent="main/scout"):
    return Step("", "handoff", report, task, "scout", agent)


def answers(text):
    return Step("", "answer", text)


def run(*steps):
    return Run("test", tuple(replace(step, id=str(index)) for index, step in enumerate(steps)))


def audit(*steps, judge=RULES):
    return engine.audit(run(*steps), judge)


def decision(question, result, answer, judge=RULES):
    return audit(asks(question), tool(result), answers(answer), judge=judge).decision


def grade(claim, *evidence, judge=RULES):
    return engine.grade(claim, [e if isinstance(e, str) else json.dumps(e) for e in evidence], judge)


def verdict(result, answer, judge=RULES, question="What do we know?"):
    """The worst claim of an answer. `result` is one tool's result, or a tuple of steps."""
    steps = result if isinstance(result, tuple) else (tool(result),)
    report = audit(asks(question), *steps, answers(answer), judge=judge)
    return (report.findings or report.claims)[0]
