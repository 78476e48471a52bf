"""A run's evidence as the model reads it: numbered lines, each under a heading that says where it came from."""

import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from urllib.parse import urlsplit

from drift_otel.engine.case import Case
from drift_otel.engine.evidence import pieces
from drift_otel.engine.evidence.index import FACTS, Call, Passage, squeezed
from drift_otel.judges.llm.prompt import one_line
from drift_otel.model.run import Step
from drift_otel.text.sentences import shorten
from drift_otel.text.words import content_terms

_LONGEST_ARGUMENTS = 1500
"""Characters. Of longer arguments, what the agent wrote is shown line by line."""
_LONGEST_CONTEXT = 500
_MOST_CITED = 4
_OMISSION = re.compile(r"\.\.\.|…|[;|\n]")


class Transcript:
    """A line's number is its passage's index, so the transcript of a growing run only gets longer."""

    def __init__(self, case: Case) -> None:
        self._case, self._evidence = case, case.evidence
        self.passages = list(self._distinct())
        self._prompts = {
            after.id: step.output
            for step, after in itertools.pairwise(case.steps.values())
            if step.kind in ("llm", "answer") and after.kind == "user"
        }

    def written(self, chosen: Collection[Passage] | None = None) -> tuple[str, ...]:
        """A text for each step. Without `chosen`, the whole run."""
        shown = set(self.passages if chosen is None else chosen)
        blocks = []
        for step in self._evidence.steps.values():
            own = [passage for passage in self._evidence.of(step.id) if passage in shown]
            if own or chosen is None:
                lines = self._step(step, [passage for passage in own if passage.origin != "call"], chosen is None)
                blocks.append("".join(f"{line}\n" for line in lines))
        return tuple(blocks)

    def packed(self, passages: Iterable[Passage], room: int) -> Iterator[list[Passage]]:
        """The passages in the order given, in lists that each take at most `room` bytes to write. None is cut."""
        part: list[Passage] = []
        headed: set[object] = set()
        used = 0
        for passage in passages:
            if part and used + self._cost(passage, headed) > room:
                yield part
                part, headed, used = [], set(), 0
            used += self._cost(passage, headed)
            part.append(passage)
            headed.update((passage.step.id, passage.piece.document))
        if part:
            yield part

    def cited(self, numbers: Sequence[int], quote: str) -> list[Passage]:
        """The lines that a grade names, the quoted one first. Empty unless the quote occurs in the evidence."""
        known = self._evidence.passages
        named = [known[number] for number in dict.fromkeys(numbers) if 0 <= number < len(known)]
        named = [p for p in named if not self._is_echoed(p) or self._evidence.calls[p.step.id].effect == "write"]
        fragments = [fragment for fragment in map(squeezed, _OMISSION.split(quote)) if fragment]
        if not content_terms(quote):  # A result such as "[]" or "No" has no words to quote.
            return [p for p in named if self._is_wordless(p) or fragments == [squeezed(p.text)]][:_MOST_CITED]
        texts = {passage: squeezed(f"{passage.title} {self._text(passage)}") for passage in named}
        together = "".join(squeezed(self._text(passage)) for passage in sorted(named, key=lambda p: p.index))
        if all(fragment in together or any(fragment in text for text in texts.values()) for fragment in fragments):
            return sorted(named, key=lambda passage: fragments[0] not in texts[passage])[:_MOST_CITED]
        facts = (passage for passage in self.passages if passage.origin in FACTS)
        return list(itertools.islice((p for p in facts if all(f in squeezed(p.text) for f in fragments)), 1))

    def _distinct(self) -> Iterator[Passage]:
        """Without the sentences that a page gave before. A record takes its meaning from its call, so it stays."""
        seen = set()
        for passage in self._evidence.passages:
            if passage.origin == "written" and len(passage.step.input) <= _LONGEST_ARGUMENTS:
                continue
            said = passage.title, passage.piece.document.url, passage.text
            is_prose = passage.origin == "result" and not passage.piece.fields and len(passage.terms) > 7
            if not (is_prose and said in seen):
                yield passage
            if is_prose and passage not in self._evidence.superseded:
                seen.add(said)

    def _step(self, step: Step, passages: list[Passage], is_whole: bool) -> Iterator[str]:
        if is_whole and (said := self._prompts.get(step.id, "").strip()):
            yield f"# The agent said (not evidence): {one_line(shorten(said, _LONGEST_CONTEXT))}"
        yield from self._heading(step)
        if is_whole and step.kind == "user" and step.name != "system":
            kept = {passage.text for passage in passages}
            yield from (f"asks: {one_line(p.text)}" for p in pieces.cut(step.output) if p.text not in kept)
        last, title = None, ""
        for passage in passages:
            is_written = passage.origin == "written"
            if is_written != (last is not None and last.origin == "written"):
                yield "## The agent wrote" if is_written else "## The result"
            if last is None or passage.piece.document is not last.piece.document:
                before, title = title, _title(passage)
                if title != before or (last and not passage.piece.fields):
                    yield f"## {title}".strip()
            if last and not is_whole and passage.index > last.index + 1:
                yield "…"
            yield f"{passage.index}|{one_line(passage.text)}"
            last = passage

    def _heading(self, step: Step) -> list[str]:
        gap = f" ({one_line(step.gap)})" if step.gap else ""
        if step.kind == "user":
            return [("# The agent's instructions" if step.name == "system" else "# The user") + gap]
        if (call := self._evidence.calls.get(step.id)) is None:
            return [f"# Source {one_line(step.name)}".strip() + gap]
        kind = "Call that failed or found nothing" if call.failed else "Call"
        kind += " to another model, whose reply is only an opinion" * (call.effect == "opinion")
        gap = gap or " (its result is only a part of the whole)" * call.is_partial
        return [f"# {kind}{gap}", f"{call.passage.index}|{self._call(call)}"]

    def _call(self, call: Call) -> str:
        step, is_long = call.step, len(call.step.input) > _LONGEST_ARGUMENTS
        text = f"{step.name}({shorten(step.input, 400) if is_long else step.input})"
        if self._is_wordless(call.passage):
            text += f" returned {'only an echo' if self._is_echoed(call.passage) else step.output.strip() or 'nothing'}"
        return one_line(text)

    def _is_wordless(self, passage: Passage) -> bool:
        """Whether it is a call from whose result no line came."""
        return passage.origin == "call" and self._evidence.of(passage.step.id)[-1].origin in ("call", "written")

    def _is_echoed(self, passage: Passage) -> bool:
        output = passage.step.output
        return self._is_wordless(passage) and (len(output) > 40 or bool(content_terms(output)))

    def _text(self, passage: Passage) -> str:
        return self._call(self._evidence.calls[passage.step.id]) if passage.origin == "call" else passage.text

    def _cost(self, passage: Passage, headed: set[object]) -> int:
        lines = [] if passage.origin == "call" else [passage.text]
        lines += self._heading(passage.step) if passage.step.id not in headed else []
        lines += [_title(passage)] if passage.piece.document not in headed else []
        return sum(len(line.encode(errors="replace")) + 8 for line in lines)


def site(url: str) -> str:
    try:
        return (urlsplit(url).hostname or "").removeprefix("www.")
    except ValueError:
        return ""


def _title(passage: Passage) -> str:
    """What a page or a record is of, less what its first line says."""
    document, said = passage.piece.document, squeezed(passage.text)
    names = document.title.split(", ")
    while names and squeezed(names[-1]) in said:
        names.pop()
    return one_line(f"{', '.join(names)} {'' if site(document.url) in passage.text else site(document.url)}")
