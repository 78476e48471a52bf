"""The service that `soak` loads: a streaming agent, sync and async, behind a gate and not."""

import asyncio
import os
import time

from fastapi import FastAPI
from fastapi.responses import StreamingResponse

import drift_otel as drift
from benchmarks import farms

WITHHELD = "withheld"
_PAUSE = 0.002


def answer(number: int, wrong: bool) -> str:
    """Every fourth is reworded, so that a judge with a model has to use it."""
    if wrong or number % 4:
        return farms.fact(number).replace(" tonnes", "7 tonnes" if wrong else " tonnes")
    return f"In 2025, {1000 + number} tonnes of kelp were grown by the {farms.name(number)} farm."


def words(question: str, number: int, wrong: bool):
    farms.search(question, number)
    for word in answer(number, wrong).split():
        time.sleep(_PAUSE)
        yield f"{word} "


async def words_async(question: str, number: int, wrong: bool):
    await asyncio.to_thread(farms.search, question, number)
    for word in answer(number, wrong).split():
        await asyncio.sleep(_PAUSE)
        yield f"{word} "


def create() -> FastAPI:
    farms.set_up(os.environ["SOAK_JUDGE"])
    app, gates = FastAPI(), {"block": {"on_block": lambda report: f"{WITHHELD}: {report.reason}"}, "flag": {}}
    agents = {
        (gate, style): drift.agent(function, gate=gate, **options)
        for gate, options in gates.items()
        for style, function in (("sync", words), ("async", words_async))
    }

    @app.get("/{gate}/{style}/{number}")
    async def ask(gate: str, style: str, number: int, wrong: bool) -> StreamingResponse:
        return StreamingResponse(agents[gate, style](farms.question(number), number, wrong))

    return app
