"""A report on one screen: the decision, the doubtful claims with their quotes, and the path of the error."""

import re

from rich.text import Text

from drift_otel.model.report import Claim, Report, Span
from drift_otel.render.view import WORST_FIRST, Tally, asked, error_path, gist, next_step, visible, words
from drift_otel.text.words import is_number, terms

HEIGHT = 23
"""Lines, which leaves one of a 24-line screen for the prompt."""

_COLOURS = {
    "block": "red",
    "conflicting": "red",
    "missing": "red",
    "flag": "yellow",
    "weak": "yellow",
    "unchecked": "magenta",
    "pass": "green",
    "direct": "green",
}
_MARGIN = 13
_AROUND_QUOTE = 20
"""For its label and marks, and what wrapping wastes."""
_MOST_HOPS = 4


def plain(report: Report, width: int = 100) -> str:
    return styled(report, width).plain


def styled(report: Report, width: int = 100) -> Text:
    """Users' text goes in as `Text`, never as markup."""
    width = max(40, width)
    head = [_headline(report, width, f"{report.judge} judge"), *_rows("", report.reason, width, 3)]
    head += _rows("Next", next_step(report), width, 2)
    head += _rows("Question", asked(report.question), width) + _rows("Answer", gist(report.answer), width)
    tail = _path(report, width) + _handoffs(report, width)
    if report.cut:
        tail += _rows("Cut", f"{len(report.cut)} of {len(report.sentences)} sentences; the caller got the rest", width)
    if report.notes:
        more = f" (and {len(report.notes) - 1} more)" if len(report.notes) > 1 else ""
        tail += _rows("Note", report.notes[0] + more, width, 2)
    tail = [Text(), *tail] if tail else []

    shown = report.findings or tuple(claim for claim in report.claims if claim.on_path)[:2]
    room = HEIGHT - len(head) - len(tail)
    body: list[Text] = []
    for most_lines in (2, 1):
        blocks = [_claim(claim, width, most_lines) for claim in shown[:HEIGHT]]
        if sum(map(len, blocks)) <= room:
            break
    for index, block in enumerate(blocks):
        if len(body) + len(block) > room - (index < len(shown) - 1):
            body += _rows("", f"and {len(shown) - index} more: see --html or --json", width, style="dim")
            break
        body += block
    return Text("\n").join([*head, *body, *tail])


def listed(report: Report, width: int, among_others: bool) -> Text:
    """Among others, a run that passes takes one line, and the rest stand apart."""
    if not among_others:
        return styled(report, width)
    if report.decision == "pass":
        return _headline(report, width, report.reason)
    return Text.assemble("\n", styled(report, width), "\n")


def _headline(report: Report, width: int, aside: str) -> Text:
    badge = (f" {report.decision.upper()} ", f"bold reverse {_COLOURS[report.decision]}")
    line = Text.assemble(badge, " " * (_MARGIN - len(badge[0])), (_flat(report.id, width), "bold"))
    line.append(f"  {_flat(aside, width)}", "dim")
    line.truncate(width, overflow="ellipsis")
    return line


def summary(tally: Tally) -> Text:
    total = tally.decisions.total()
    counts = [Text(f"{tally.decisions[d]} {d}", _COLOURS[d]) for d in WORST_FIRST if tally.decisions[d]]
    line = Text.assemble((f"{total} run{'s' * (total != 1)}: ", "bold"), Text(", ").join(counts))
    return Text.assemble(line, "\n", tally.against_labels) if tally.judged else line


def _claim(claim: Claim, width: int, most_lines: int) -> list[Text]:
    lines = [Text(), *_rows(claim.support, claim.text, width, most_lines, "bold", _COLOURS[claim.support])]
    if claim.support != "direct":
        lines += _rows("", claim.reason, width, most_lines)
    for citation in claim.citations[:1]:
        room = (width - _MARGIN) * most_lines - len(citation.step_id) - _AROUND_QUOTE
        quoted = f"step {citation.step_id}: “{_telling(citation.text or citation.quote, claim.text, room)}”"
        lines += _rows("", quoted, width, most_lines, "italic")
    return lines


def _telling(quote: str, claim: str, room: int) -> str:
    """A long quote from the place where most of the claim's words, and above all its figures, fit the room."""
    if len(quote) <= room:
        return quote
    wanted = set(terms(claim))

    def merit(start: int) -> int:
        return sum(3 if is_number(term) else 1 for term in wanted.intersection(terms(quote[start : start + room])))

    start = max([0, *(space.end() for space in re.finditer(" ", quote[:2000]))], key=merit)
    return f"…{quote[start:]}" if start else quote


def _path(report: Report, width: int) -> list[Text]:
    hops = [_hop(span) for span in error_path(report)]
    if len(hops) > _MOST_HOPS:
        hops[_MOST_HOPS - 2 : -1] = [f"{len(hops) - _MOST_HOPS + 1} more spans"]
    colour = _COLOURS[report.decision]
    labels = ["First error", *["  └─>"] * len(hops)]
    return [row for label, hop in zip(labels, hops, strict=False) for row in _rows(label, hop, width, tone=colour)]


def _hop(span: Span) -> str:
    fault = f"{words(span.fault)}, " if span.fault else ""
    return f"{span.id} {fault}{span.agent.rpartition('/')[2]}: {span.objective}"


def _handoffs(report: Report, width: int) -> list[Text]:
    points = [f"{point.agent.rpartition('/')[2]} {point.decision}" for point in report.checkpoints]
    return _rows("Handoffs", ", ".join(points), width)


def _rows(label: str, content: str, width: int, most: int = 1, style: str = "", tone: str = "dim") -> list[Text]:
    """`content` beside its label, in at most `most` lines; none if it is empty."""
    room, rest, rows = width - _MARGIN, _flat(content, width * most), list[Text]()
    while rest and len(rows) < most:
        line = Text(rest)
        if line.cell_len > room and len(rows) < most - 1:
            line.truncate(room, overflow="crop")
            fitted = line.plain.rstrip()
            line = Text(fitted.rpartition(" ")[0] if " " in fitted[len(fitted) // 2 :] else fitted)
        rest = rest[len(line) :].lstrip()
        line.truncate(room, overflow="ellipsis")
        rows.append(Text.assemble((f"{'' if rows else visible(label):{_MARGIN}}", tone), (line.plain, style)))
    return rows


def _flat(content: str, most: int) -> str:
    return " ".join(visible(content.strip()[: 4 * most]).split())
