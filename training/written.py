"""Reads the runs that were written for training. `data/README.md` describes their format."""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

_PART = re.compile(r"^(===(?= [\w-]+$)|(?:over|system|user|said|call|result|error|answer|ask):) ?", re.MULTILINE)
_MARK = re.compile(r"\{([^{}\n]*)\}")
_ASK = re.compile(r"(.+?) => (.+?)(?: @([\d, ]+))?", re.DOTALL)
_GRADES = {"0": "none", "w": "weak", "m": "missing", "c": "conflicting"}


@dataclass(frozen=True, slots=True)
class Mark:
    start: int
    end: int
    grade: str
    """Of the words that stand there."""
    replacements: tuple[tuple[str, str], ...] = ()
    """Each is a grade, and the words that earn it."""


@dataclass(frozen=True, slots=True)
class Answer:
    text: str
    marks: tuple[Mark, ...]
    question: str = ""
    """Set where the answer is to another question than the run's."""
    needs: tuple[int, ...] = ()


@dataclass(slots=True)
class Written:
    id: str
    parts: list[tuple[str, str]] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)


def read(path: Path) -> Iterator[Written]:
    """Raises ValueError, with the run's id, at a part that cannot be read."""
    _, *found = _PART.split(path.read_text(encoding="utf-8-sig"))
    run = None
    for word, text in zip(found[::2], found[1::2], strict=True):
        if word == "===":
            if run:
                yield run
            run = Written(text.strip())
        elif run is None:
            raise ValueError(f"{path}: the file must start with ===")
        else:
            try:
                _add(run, word[:-1], text.strip())
            except ValueError as error:
                raise ValueError(f"{path}, run {run.id}: {error}") from None
    if run:
        yield run


def _add(run: Written, word: str, text: str) -> None:
    if word == "answer":
        run.answers.append(Answer(*_unmarked(text)))
    elif word == "ask":
        if not (ask := _ASK.fullmatch(text)):
            raise ValueError(f"an ask needs a question, => and an answer: {text[:80]}")
        needs = tuple(map(int, re.findall(r"\d+", ask[3] or "")))
        results = sum(kind in ("result", "error") for kind, _ in run.parts)
        if "over" not in dict(run.parts) and any(not 0 < need <= results for need in needs):
            raise ValueError(f"an ask names a result that is not there: {text[:80]}")
        run.answers.append(Answer(*_unmarked(ask[2]), ask[1], needs))
    elif word in ("result", "error") and (not run.parts or run.parts[-1][0] != "call"):
        raise ValueError("a result must follow its call")
    else:
        run.parts.append((word, text))


def _unmarked(marked: str) -> tuple[str, tuple[Mark, ...]]:
    text, marks = "", []
    for index, part in enumerate(_MARK.split(marked)):
        if index % 2 == 0:
            if "{" in part or "}" in part:
                raise ValueError(f"a brace is nested or not closed on its line: {part.strip()[:80]}")
            text += part
            continue
        first, *others = part.split("|")
        graded = first[:1] in _GRADES and first[1:2] == ":" and not others
        if not graded and (not others or any(other[:2] not in ("c:", "m:") for other in others)):
            raise ValueError(f"not a mark: {{{part[:80]}}}")
        words = first[2:] if graded else first
        replacements = tuple((_GRADES[other[0]], other[2:]) for other in others)
        marks.append(Mark(len(text), len(text) + len(words), _GRADES[first[0]] if graded else "direct", replacements))
        text += words
    return text, tuple(marks)


if __name__ == "__main__":
    runs = [run for name in sys.argv[1:] for run in read(Path(name))]
    marks = [mark for run in runs for answer in run.answers for mark in answer.marks]
    counts = Counter(grade for mark in marks for grade in (mark.grade, *dict(mark.replacements)))
    print(f"{len(runs)} runs, {sum(len(run.answers) for run in runs)} answers, marks: {dict(counts)}")
