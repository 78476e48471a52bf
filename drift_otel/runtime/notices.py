"""What the host is told about a run, whether the decorators or the span processor audited it."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from drift_otel import config
from drift_otel.judges.lazy import before_waiting
from drift_otel.model.run import Run
from drift_otel.runtime.guard import Guard

if TYPE_CHECKING:
    from drift_otel.model.report import Report

OnReport = Callable[["Report"], object]


def finished(report: "Report", run: Run, *callbacks: OnReport | None) -> None:
    """Hands a run's report to the listeners, and then to the callbacks. One that raises does not stop the next."""
    if config.settings().keep_content:
        with Guard("keeping a run's content"):
            report = report.with_content(run)
    for listener in config.listeners:
        with Guard("calling on_report"):
            listener(report, run)
    for callback in callbacks:
        tell(callback, report)


def tell(callback: OnReport | None, report: "Report") -> None:
    if callback is not None:
        before_waiting.get()()  # However long it takes, it holds up no other audit.
        with Guard("calling on_report"):
            callback(report)
