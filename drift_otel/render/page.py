"""Reports as one self-contained web page. Users' text reaches it only through the template's escaping."""

import base64
import hashlib
import re
from dataclasses import dataclass
from importlib import resources

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from drift_otel.model.report import BEST_TO_WORST, Citation, Claim, Report, Span
from drift_otel.model.run import Run, Step, scrubbed
from drift_otel.render.view import WORST_FIRST, Tally, asked, error_path, gist, visible, words
from drift_otel.text.words import URL

MOST_STEPS_SHOWN = 300

_CONTEXT = 280
_ESCAPE = re.compile(r'\\u([0-9a-fA-F]{4})|\\+(["/nrt])')


@dataclass(frozen=True, slots=True)
class _Excerpt:
    """A quote in its source."""

    step: Step
    before: str
    quote: str
    after: str


@dataclass(frozen=True, slots=True)
class _Hop:
    span: Span
    deed: str
    claim: Claim | None


class Page:
    """Each run is drawn as it is added, so that its evidence need not be kept."""

    def __init__(self) -> None:
        self._templates = Environment(
            loader=PackageLoader(__package__),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            finalize=lambda value: visible(value) if type(value) is str else value,
        )
        self._templates.filters.update(words=words, cut=_cut, linked=_linked, readable=_readable, gist=gist)
        self._templates.filters.update(asked=asked, address=_address, lane=_lane, rank=WORST_FIRST.index)
        self._rows: list[Markup] = []
        self._sections: list[Markup] = []

    def add(self, run: Run, report: Report, place: str = "", correct: bool | None = None) -> None:
        cited = {citation.step_id for claim in report.claims for citation in claim.citations}
        shown = {step.id for step in run.steps[:MOST_STEPS_SHOWN]} if report.spans else set()
        steps = {step.id: scrubbed(step) for step in run.steps if step.id in shown or step.id in cited}
        context = {
            "key": f"r{len(self._rows) + 1}",
            "number": len(self._rows) + 1,
            "report": report,
            "place": place,
            "correct": correct,
            "steps": steps,
            "agents": list(dict.fromkeys(_lane(span.agent) for span in report.spans)),
            "handoffs": {point.span_id: point for point in report.checkpoints},
            "hops": [_hop(report, span) for span in error_path(report)],
            "ledger": sorted(
                report.claims, key=lambda c: (not c.on_path, -BEST_TO_WORST.index(c.support), c.status != "finalized")
            ),
            "excerpt": lambda citation: _excerpt(citation, steps),
        }
        self._rows.append(Markup(self._templates.get_template("row.html").render(context)))
        self._sections.append(Markup(self._templates.get_template("run.html").render(context)))

    def html(self, tally: Tally) -> str:
        style, script = _asset("page.css"), _asset("page.js")
        return self._templates.get_template("page.html").render(
            tally=tally,
            decisions=WORST_FIRST,
            rows=self._rows,
            sections=self._sections,
            style=style,
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )


def _asset(name: str) -> Markup:
    return Markup(resources.files(__package__).joinpath("templates", name).read_text(encoding="utf-8"))


def _hop(report: Report, span: Span) -> _Hop:
    """What a span did with the worst claim that passed through it."""
    claim = next((c for c in report.findings if span.id in (c.introduced_at, c.consequential_at, *c.used_by)), None)
    if span is report.spans[-1]:
        return _Hop(span, "The answer", claim)
    is_handoff = any(point.span_id == span.id for point in report.checkpoints)
    return _Hop(span, "Handed off" if is_handoff else "Built on", claim)


def _lane(agent: str) -> str:
    """All calls to one sub-agent share a lane."""
    return re.sub(r"#\d+", "", agent)


def _excerpt(citation: Citation, steps: dict[str, Step]) -> _Excerpt:
    step = steps.get(citation.step_id) or Step(citation.step_id, "source", citation.quote)
    before, _, after = step.output.partition(citation.quote) if citation.quote in step.output else ("", "", "")
    if len(before) > _CONTEXT:
        before = "… " + before[-_CONTEXT:].split(" ", 1)[-1]
    parts = (before, _cut(citation.quote, 2000), _cut(after, _CONTEXT))
    is_json = step.output.lstrip().startswith(("{", "["))
    return _Excerpt(step, *(_unescaped(part) if is_json else part for part in parts))


def _cut(text: str, most: int) -> str:
    if len(text) <= most:
        return text
    space = text.rfind(" ", most - 20, most)
    return f"{text[: space if space > 0 else most]} …"


def _readable(text: str) -> str:
    return _unescaped(text) if text.lstrip().startswith(("{", "[")) else text


def _unescaped(text: str) -> str:
    def plain(match: re.Match[str]) -> str:
        return chr(int(match[1], 16)) if match[1] else {"n": "\n", "r": "", "t": " "}.get(match[2], match[2])

    return _ESCAPE.sub(plain, text)


def _address(step: Step) -> str:
    """The page that a step read."""
    found = URL.search(f"{step.name} {step.input[:2000]}")
    return found.group() if found else ""


def _linked(text: str) -> Markup:
    """The text, escaped, with its http(s) addresses as links."""
    text, parts, start = visible(text), list[str](), 0
    for match in URL.finditer(text):
        if match.group().lower().startswith(("http://", "https://")):
            link = Markup('<a href="{0}" target="_blank" rel="noopener noreferrer">{0}</a>').format(match.group())
            parts += [text[start : match.start()], link]
            start = match.end()
    return Markup("").join([*parts, text[start:]])
