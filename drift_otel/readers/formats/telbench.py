"""TELBench records: a question and spans of flat text, in which nothing says whose words are whose.

Tags, speaker labels and the look of a result tell evidence from the agent's words. Text that shows no sign is the
agent's, because taking its words for evidence would let a claim support itself.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

from drift_otel.conversation import delegation
from drift_otel.errors import InputError
from drift_otel.model.run import Run, Step
from drift_otel.readers.formats import Format, each

_Voice = Literal["agent", "call", "result", "user"]

_VOICES: dict[_Voice, str] = {
    "call": r"(?:tool|function)[ _]?(?:calls?|use)|use_mcp_tool|action(?: input)?|calling tools?",
    "result": r"(?:tool|function|search|call|execution)[ _]?(?:call )?(?:results?|responses?|outputs?|logs?)"
    r"|observations?|tool|stdout",
    "agent": r"think(?:ing)?|thought|reasoning|assistant|(?:main|sub)[ _-]?agent(?: report| result| summary)?",
    "user": r"user|human",
}
_ROLE = "|".join(f"(?P<{voice}>{words})" for voice, words in _VOICES.items())
_TAG = re.compile(rf"<(?P<end>/)?(?:{_ROLE})(?: [^<>\n]{{0,200}})?>", re.I)
_LABEL = re.compile(
    rf"^[ #*]{{0,6}}(?P<open>\[)?(?:{_ROLE})(?: ?\d{{1,3}}| \([^()\n]{{0,80}}\))?"
    r"(?(open)(?:[: ][^\]\n]{0,80})?\]:?|\**:\**)",
    re.I | re.M,
)
_SPEAKER = re.compile(r"\s*(?P<name>[A-Za-z][\w-]{1,40})(?P<aside> \([^()\n]{1,60}\))?: ")
_INSTRUMENT = re.compile(r"tool|brows|surf|search|crawl|scrap|fetch|reader|terminal|shell|interpreter|executor", re.I)
_LOOKS_FETCHED = re.compile(
    r'^[ \t]*(?:[\[{][\s\[{]{0,40}"(?:searchParameters|organic|results?|title|url|link|snippet|contents?|error)"\s*:'
    r"|(?:URL(?: Source)?|Address|Markdown Content|Page content|Snippet):"
    r"|Title: .{1,300}\n+(?:URL|Link|Source)"
    r"|#{0,3} ?(?:Web|Search) Results\b"
    r"|\[ERROR\]|Error executing tool|Traceback \(most recent)",
    re.M,
)
_NARRATION = re.compile(r"(?:I|I'll|I've|Let me) [^\n]{0,600}(?:\n|$)")
_TOOL_NAME = re.compile(r'<tool_name>\s*([\w.-]+)|"(?:tool_)?name"\s*:\s*"([\w.-]+)"|^\s*([\w.-]+)\s*[(\[{]')
_ANSWER = re.compile(r"^[ #*]{0,6}final answer\**:.*", re.I | re.M)


def recognises(record: object) -> bool:
    spans = record.get("spans") if isinstance(record, dict) else None
    return isinstance(spans, list) and any(isinstance(span, dict) and "raw" in span for span in spans)


def to_run(record: dict[str, Any]) -> Run:
    """Reads `id`, `question` and `spans` alone, so no label can reach a judge."""
    texts, question = _texts(record["spans"]), record.get("question")
    if not isinstance(question, str):
        raise InputError('"question" must be text')
    steps: list[Step] = []
    call = ""
    for span_id, raw in texts.items():
        found: list[Step] = []
        for voice, name, text in _parts(raw):
            if voice == "call":
                found.append(Step("", "llm", input=text))
                call = f"{call}\n{text}".strip()
            elif voice == "user" and not steps and not found:
                found.append(Step("", "user", text))
            elif voice == "agent" or delegation.is_written_call_to_agent(call):
                found.append(Step("", "llm", text, name=name))
                call = call if voice == "agent" else ""
            else:  # After the task, "user" is the role in which many frameworks return a tool's result.
                found = [step for step in found if step.kind != "llm" or step.output]  # The call joins its result.
                found.append(_result(name, call, text))
                call = ""
        if span_id == next(reversed(texts)):
            found = _with_answer(found)
        if not steps:
            found = [Step("", "user", question), *_beside(question, found)]
        for index, step in enumerate(found or [Step("", "llm")]):
            steps.append(replace(step, id=f"{span_id}#{index + 1}" if index else span_id, span=span_id))
    return Run(str(record.get("id", "")), tuple(steps))


def _beside(question: str, first: list[Step]) -> Iterator[Step]:
    """The first span's steps. What the user says there is the question again, or the harness's instructions."""
    for step in first:
        if step.kind != "user":
            yield step
        elif step.output.split() != question.split():
            yield replace(step, name="system")


def _texts(spans: list[Any]) -> dict[str, str]:
    texts: dict[str, str] = {}
    for number, span in enumerate(spans, 1):
        if not isinstance(span, dict) or not isinstance(span.get("raw"), str) or span.get("id") in (None, ""):
            raise InputError(f'span {number} needs an "id" and "raw" text')
        if str(span["id"]) in texts:
            raise InputError(f"span {number} repeats the id of an earlier span")
        texts[str(span["id"])] = span["raw"]
    return texts


def _parts(raw: str) -> Iterator[tuple[_Voice, str, str]]:
    """Each stretch of one voice, with the name of its speaker."""
    voice: _Voice | None = None
    name, start, enclosed = "", 0, False
    if (speaker := _SPEAKER.match(raw)) and not _LABEL.match(raw):
        if _INSTRUMENT.search(speaker["name"]) and not speaker["aside"] and "agent" not in speaker["name"].lower():
            voice, name, start = "result", speaker["name"], speaker.end()
        elif speaker["aside"]:
            voice, name, start = "agent", speaker.group().strip(": \n"), speaker.end()
    for mark in sorted([*_TAG.finditer(raw), *_LABEL.finditer(raw)], key=re.Match.start):
        marked = next(v for v in _VOICES if mark[v])
        closes = mark.re is _TAG and bool(mark["end"])
        if mark.start() < start or (enclosed and not (closes and marked == voice)):
            continue
        if name and marked == "result":
            continue  # In a named speaker's words, "Search results:" is a heading and not a change of voice.
        yield from _stretch(voice, name, raw[start : mark.start()].strip())
        voice, name, start = None if closes else marked, "", mark.end()
        enclosed = mark.re is _TAG and not closes
    yield from _stretch(voice, name, raw[start:].strip())


def _stretch(voice: _Voice | None, name: str, text: str) -> Iterator[tuple[_Voice, str, str]]:
    if voice is None and (fetched := _LOOKS_FETCHED.search(text)):
        yield from _stretch("agent", name, text[: fetched.start()].strip())
        yield "result", name, text[fetched.start() :].strip()
    elif text:
        yield voice or "agent", name, text


def _result(speaker: str, call: str, text: str) -> Step:
    """A browsing tool may first say what it did ("I typed ..."). That is the call, not its result."""
    if speaker and (narration := _NARRATION.match(text)):
        call, text = narration.group().strip(), text[narration.end() :].strip()
    named = _TOOL_NAME.search(call)
    return Step("", "tool", text, call, next(filter(None, named.groups())) if named else speaker)


def _with_answer(steps: list[Step]) -> list[Step]:
    """The answer is a "final answer" line, wherever it was logged, or else the agent's last words."""
    if not steps:
        return steps
    *before, last = steps
    if marks := list(_ANSWER.finditer(last.output)):
        mark = marks[-1]
        end = mark.end() if mark.group().partition(":")[2].strip(" *") else len(last.output)
        said = replace(last, output=last.output[: mark.start()].strip())
        return [*before, *([said] if said.output else []), Step("", "answer", last.output[mark.start() : end].strip())]
    return [*before, replace(last, kind="answer")] if last.kind == "llm" and last.output else steps


FORMAT = Format("TELBench", recognises, each(lambda record: [to_run(record)]))
