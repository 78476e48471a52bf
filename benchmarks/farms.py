"""What the live benchmarks share: a tool whose every result is different, and spans that go nowhere."""

import drift_otel as drift
from benchmarks.overhead import Dropped, provider_for

_SYLLABLES = ["ka", "lo", "mi", "ra", "ten", "vo", "sul", "ne", "dor", "bi"]


def name(number: int) -> str:
    return "".join(_SYLLABLES[int(digit)] for digit in f"{number:06d}").capitalize()


def fact(number: int) -> str:
    return f"The {name(number)} farm grew {1000 + number} tonnes of kelp in 2025."


def question(number: int) -> str:
    return f"How much kelp did the {name(number)} farm grow?"


@drift.tool
def search(query: str, number: int) -> str:
    return f"{fact(number)} Most of its crop was dried at the harbour and exported."


def set_up(judge: str, **settings) -> None:
    drift.configure(judge, tracer_provider=provider_for(Dropped()), **settings)
