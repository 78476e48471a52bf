"""The service that `soak` loads: a streaming agent, sync and async, behind a gate and not, whose mode changes."""

import asyncio
import os
import time
from contextlib import aclosing

from fastapi import FastAPI
from fastapi.responses import StreamingResponse

import drift_otel as drift
from benchmarks import farms

WITHHELD = "withheld"
SWITCHED = "switched"
OPENING = "Most of its crop was dried at the harbour and exported."
"""A sound first sentence, for the agent that releases them one by one."""
_PAUSE = 0.002
_MODES = ("enforce", "enforce", "shadow", "enforce", "enforce", "off")
_REQUESTS_A_TURN = 50


class Switch:
    """Changes this worker's mode as requests arrive, while others are in flight."""

    def __init__(self) -> None:
        self.mode, self.changes, self._requests = _MODES[0], 0, 0

    def count_request(self) -> None:
        self._requests += 1
        if (mode := _MODES[self._requests // _REQUESTS_A_TURN % len(_MODES)]) != self.mode:
            self.mode, self.changes = SWITCHED, self.changes + 1
            drift.configure(mode=mode)
            self.mode = mode

    def told(self, pieces, before: tuple[int, str]):
        """The pieces, and a last line with the mode that has held since `before`."""
        yield from pieces
        yield self._last_line(before)

    async def told_async(self, pieces, before: tuple[int, str]):
        async with aclosing(pieces):
            async for piece in pieces:
                yield piece
        yield self._last_line(before)

    def _last_line(self, before: tuple[int, str]) -> str:
        return f"\n{self.mode if before == (self.changes, self.mode) else SWITCHED}"


def answer(number: int, wrong: bool) -> str:
    """Every fourth is reworded, so that a judge with a model has to use it."""
    if wrong or number % 4:
        return farms.fact(number).replace(" tonnes", "7 tonnes" if wrong else " tonnes")
    return f"In 2025, {1000 + number} tonnes of kelp were grown by the {farms.name(number)} farm."


def words(question: str, number: int, wrong: bool, opening: str):
    farms.search(question, number)
    for word in f"{opening} {answer(number, wrong)}".split():
        time.sleep(_PAUSE)
        yield f"{word} "


async def words_async(question: str, number: int, wrong: bool, opening: str):
    await asyncio.to_thread(farms.search, question, number)
    for word in f"{opening} {answer(number, wrong)}".split():
        await asyncio.sleep(_PAUSE)
        yield f"{word} "


def create() -> FastAPI:
    farms.set_up(os.environ["SOAK_JUDGE"])
    app, block = FastAPI(), {"gate": "block", "on_block": lambda report: f"{WITHHELD}: {report.reason}"}
    gates = {"block": block, "sentence": block | {"release": "sentence"}, "flag": {"gate": "flag"}}
    agents = {
        (gate, style): drift.agent(function, **options)
        for gate, options in gates.items()
        for style, function in (("sync", words), ("async", words_async))
    }

    switch = Switch()

    @app.get("/{gate}/{style}/{number}")
    async def ask(gate: str, style: str, number: int, wrong: bool) -> StreamingResponse:
        switch.count_request()
        before = switch.changes, switch.mode  # An agent that is called while off stays off, whenever it is read.
        pieces = agents[gate, style](farms.question(number), number, wrong, OPENING if gate == "sentence" else "")
        told = switch.told if style == "sync" else switch.told_async
        return StreamingResponse(told(pieces, before))

    return app
