"""Checked by mypy, never run. An ignore that is not needed is an error, so each one asserts a mistake is caught."""

from collections.abc import AsyncIterator, Iterator
from typing import Literal, assert_type

import drift_otel as drift


@drift.tool
def search(query: str, limit: int = 3) -> list[str]:
    return [query] * limit


@drift.llm(model="small")
def ask(prompt: str) -> Iterator[str]:
    yield prompt


class Researcher:
    @drift.agent(gate="block", on_report=lambda report: report.decision)
    async def answer(self, question: str) -> str:
        return question

    @drift.agent
    async def stream(self, question: str) -> AsyncIterator[str]:
        yield question

    @drift.tool(opinion=True)
    @classmethod
    def guess(cls, question: str) -> int:
        return len(question)

    @staticmethod
    @drift.tool
    def count(text: str) -> int:
        return len(text)


async def use() -> None:
    drift.configure(judge="rules", content="none", on_report=print)
    assert_type(search("kelp"), list[str])
    assert_type(ask("kelp"), Iterator[str])
    assert_type(Researcher().stream("kelp"), AsyncIterator[str])
    assert_type(Researcher.guess("kelp") + Researcher.count("kelp"), int)
    try:
        assert_type(await Researcher().answer("kelp"), str)
    except drift.Blocked as blocked:
        assert_type(blocked.report.decision, Literal["pass", "flag", "block", "unchecked"])
    assert_type(drift.grade("a claim", ["evidence"]), drift.Verdict)
    assert_type([drift.audit(run) for run in drift.load("runs.jsonl")], list[drift.Report])

    search(1)  # type: ignore[arg-type]
    drift.agent(gate="stop")  # type: ignore[call-overload]
    drift.configure(content="all")  # type: ignore[arg-type]
    drift.confgure()  # type: ignore[attr-defined]
