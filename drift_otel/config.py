"""The process-wide settings."""

import enum
import inspect
import logging
import os
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_args

from opentelemetry.metrics import MeterProvider
from opentelemetry.trace import TracerProvider

from drift_otel import judges
from drift_otel.export.content import Level, level
from drift_otel.judges.allowance import HOURLY
from drift_otel.judges.lazy import Lazy

if TYPE_CHECKING:
    from drift_otel.engine.judge import Judge
    from drift_otel.gate.writes import Writes
    from drift_otel.model.report import Report
    from drift_otel.model.run import Run


class _Keep(enum.Enum):
    KEEP = enum.auto()

    def __repr__(self) -> str:
        return "..."


_KEEP = _Keep.KEEP
KEEP_CONTENT = "DRIFT_KEEP_CONTENT"

GateName = Literal["flag", "block", "revise", "edit"]
RolloutMode = Literal["enforce", "shadow", "off"]


class ChosenJudge:
    """A judge that is set up when it is first needed."""

    def __init__(self, judge: "str | Judge" = judges.DEFAULT, strictness: float = judges.DEFAULT_STRICTNESS) -> None:
        self.given, self.strictness = judge, strictness
        self._ready = Lazy(self._prepared)

    @property
    def is_keyless(self) -> bool:
        return self.name.partition(":")[0] in ("rules", "local", "auto")

    @property
    def most_requests(self) -> int:
        judge = self._ready.value or self.given
        return 0 if isinstance(judge, str) else judge.most_requests

    @property
    def name(self) -> str:
        judge = self._ready.value or self.given
        return judge if isinstance(judge, str) else judge.name

    def __call__(self) -> "Judge":
        """The prepared judge. Raises JudgeError if it cannot be had."""
        return self._ready()

    def _prepared(self) -> "Judge":
        judge = judges.create(self.given, self.strictness) if isinstance(self.given, str) else self.given
        judge.prepare()
        return judge


@dataclass(frozen=True, slots=True)
class Settings:
    judge: ChosenJudge = field(default_factory=ChosenJudge)
    tracer_provider: TracerProvider | None = None
    meter_provider: MeterProvider | None = None
    content: Level = field(default_factory=level)
    content_limit: int | None = None
    on_report: "Callable[[Report], object] | None" = None
    keep_content: bool = field(default_factory=lambda: os.environ.get(KEEP_CONTENT, "").lower() in ("1", "true"))
    timeout: float = 120.0
    backlog: int = 512
    mode: RolloutMode = "enforce"
    sample: float = 1.0
    tokens_per_hour: int | None = None
    gate: GateName | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    """This and `gate` come only from an `options` block."""
    era: int = field(default_factory=lambda: _era)

    @property
    def is_off(self) -> bool:
        """For a run that began with these settings. Once off it stays so, since it has missed evidence."""
        return self.mode == "off" or self.era != _era


listeners: "list[Callable[[Report, Run], object]]" = []
"""Called for each finished run, whatever the host configures."""

default_gate: GateName = "flag"
"""For an outermost `@agent` that names no gate."""

default_release: Literal["answer", "sentence"] = "answer"
"""Likewise."""

writes: "Writes | None" = None
"""The tools that `instrument` or `drift-otel run` named as writes."""

when_switched_off: list[Callable[[], object]] = []

_settings: Settings | None = None
_era = 0
"""How often the process has been switched off."""


def settings() -> Settings:
    global _settings
    if _settings is None:
        _settings = Settings(**_from_environment())
        HOURLY.limit = _settings.tokens_per_hour
    return _settings


def reset() -> None:
    global _settings, default_gate, default_release, writes
    _settings, default_gate, default_release, writes = None, "flag", "answer", None
    HOURLY.limit = None


def configure(
    judge: "str | Judge | _Keep" = _KEEP,
    *,
    strictness: float | _Keep = _KEEP,
    tracer_provider: TracerProvider | _Keep | None = _KEEP,
    meter_provider: MeterProvider | _Keep | None = _KEEP,
    content: Level | _Keep = _KEEP,
    content_limit: int | _Keep | None = _KEEP,
    on_report: "Callable[[Report], object] | _Keep | None" = _KEEP,
    keep_content: bool | _Keep = _KEEP,
    timeout: float | _Keep = _KEEP,
    backlog: int | _Keep = _KEEP,
    mode: RolloutMode | _Keep = _KEEP,
    sample: float | _Keep = _KEEP,
    tokens_per_hour: int | _Keep | None = _KEEP,
) -> None:
    """Changes the settings that are given, for the runs that start from now on.

    A judge named here is set up at once, and "local" may then download its model. A wrong setting raises ValueError or
    TypeError, a judge that cannot be had raises JudgeError, and then nothing is changed.

    Args:
        judge: "auto" (the default), "local", "local:FOLDER", "rules", "agent", "openai:MODEL", "anthropic:MODEL",
            or a `Judge`.
        strictness: Between 0 and 1. Higher blocks more, good answers too.
        tracer_provider: Where spans go. None means the global provider, or else the OTLP endpoint if one is set.
        meter_provider: Where metrics go, likewise.
        content: What text spans carry: "findings" (the default), "none" or "full".
        content_limit: The most bytes of text on one span at "full".
        on_report: Called with each finished run's report, on a thread of ours.
        keep_content: Whether that report, and a saved one, holds the run's steps, so that it can be audited again.
        timeout: Seconds that an audit may take. The claims that it has not reached by then are `unchecked`.
        backlog: How many audits may be waiting or running. Past it, those that nobody waits for are shed first.
        mode: "enforce" (the default) lets gates act. Under "shadow" nobody waits, and reports say what a gate would
            have done. "off" records nothing, and also lets go of the runs in flight.
        sample: The share of runs that are audited where no gate can withhold.
        tokens_per_hour: The most that LLM judges may spend in this process. Past it, "auto" goes on with "local".
    """
    global _settings, _era
    given: dict[str, Any] = {
        "tracer_provider": tracer_provider,
        "meter_provider": meter_provider,
        "content": content,
        "content_limit": content_limit,
        "on_report": on_report,
        "keep_content": keep_content,
        "timeout": timeout,
        "backlog": backlog,
        "mode": mode,
        "sample": sample,
        "tokens_per_hour": tokens_per_hour,
    }
    changed = replace(settings(), **{name: value for name, value in given.items() if value is not _KEEP})
    _check(changed)
    if judge is not _KEEP or strictness is not _KEEP:
        changed = replace(changed, judge=_choose(changed.judge, judge, strictness))
    if changed.mode == "off":
        _era += 1
    _settings, HOURLY.limit = replace(changed, era=_era), changed.tokens_per_hour
    if changed.mode == "off":
        for let_go in when_switched_off:
            let_go()


def check_mode(mode: object) -> None:
    if mode not in get_args(RolloutMode):
        raise ValueError(f"mode must be one of {', '.join(get_args(RolloutMode))}, not {mode!r}")


def check_judge(judge: object) -> None:
    from drift_otel.engine.judge import Judge

    if not isinstance(judge, str | Judge):
        raise TypeError(f"judge must be a name or a Judge, not {type(judge).__name__}")


def check_callback(name: str, callback: object) -> None:
    if callback is not None and (not callable(callback) or inspect.iscoroutinefunction(callback)):
        raise TypeError(f"{name} must be a plain function, not {callback!r}")


def _check_sample(sample: object) -> None:
    if not isinstance(sample, int | float) or not 0 <= sample <= 1:
        raise ValueError(f"sample must be a number from 0 to 1, not {sample!r}")


def _check_tokens(tokens: object) -> None:
    if tokens is not None and (not isinstance(tokens, int) or tokens < 0):
        raise ValueError(f"tokens_per_hour must be a whole number from 0, not {tokens!r}")


class _Variable(NamedTuple):
    read: Callable[[str], object]
    check: Callable[[object], None]
    expected: str
    otherwise: str
    safe: object


_VARIABLES = {
    "mode": _Variable(str.lower, check_mode, "enforce, shadow or off", "gates are enforced", "enforce"),
    "sample": _Variable(float, _check_sample, "a number from 0 to 1", "every run is audited", 1.0),
    "tokens_per_hour": _Variable(int, _check_tokens, "a whole number, in digits", "LLM judges may spend nothing", 0),
}


def check_environment() -> None:
    """Raises ValueError for a wrong variable, for a command that has not begun its work."""
    for name in _VARIABLES:
        _from_variable(name)


def _from_variable(name: str) -> dict[str, Any]:
    variable, (read, check, expected, *_) = f"DRIFT_{name.upper()}", _VARIABLES[name]
    if not (text := os.environ.get(variable, "").strip()):
        return {}
    try:
        check(value := read(text))
    except ValueError:
        raise ValueError(f"{variable} must be {expected}, not {text!r}") from None
    return {name: value}


def _from_environment() -> dict[str, Any]:
    """A wrong value is not raised, since the first to ask for the settings may be an agent at work."""
    found: dict[str, Any] = {}
    for name, variable in _VARIABLES.items():
        try:
            found |= _from_variable(name)
        except ValueError as error:
            logging.getLogger("drift_otel").error("drift-otel: %s. It is ignored, so %s.", error, variable.otherwise)
            found[name] = variable.safe
    return found


def _check(new: Settings) -> None:
    from drift_otel.export import providers

    check_mode(new.mode)
    _check_sample(new.sample)
    _check_tokens(new.tokens_per_hour)
    level(new.content)
    check_callback("on_report", new.on_report)
    if not isinstance(new.keep_content, bool):
        raise TypeError(f"keep_content must be True or False, not {new.keep_content!r}")
    if new.tracer_provider is None:
        providers.protocol("TRACES")
    elif not hasattr(new.tracer_provider, "get_tracer"):
        raise TypeError(f"tracer_provider must be a TracerProvider, not {type(new.tracer_provider).__name__}")
    if new.meter_provider is not None and not hasattr(new.meter_provider, "get_meter"):
        raise TypeError(f"meter_provider must be a MeterProvider, not {type(new.meter_provider).__name__}")
    if not isinstance(new.timeout, int | float) or not 0 < new.timeout <= threading.TIMEOUT_MAX:
        raise ValueError(f"timeout must be a finite number of seconds above 0, not {new.timeout!r}")
    if not isinstance(new.backlog, int) or new.backlog < 1:
        raise ValueError(f"backlog must be a whole number above 0, not {new.backlog!r}")
    if new.content_limit is not None and (not isinstance(new.content_limit, int) or new.content_limit < 1000):
        raise ValueError(f"content_limit must be at least 1000 bytes, not {new.content_limit!r}")


def _choose(old: ChosenJudge, judge: "str | Judge | _Keep", strictness: float | _Keep) -> ChosenJudge:
    given = old.given if judge is _KEEP else judge
    check_judge(given)
    if strictness is not _KEEP and not isinstance(given, str):
        given = given.with_strictness(strictness)
    chosen = ChosenJudge(given, old.strictness if strictness is _KEEP else strictness)
    chosen()
    return chosen
