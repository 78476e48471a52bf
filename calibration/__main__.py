import json
import shelve
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np
from rich.progress import track

from calibration import examples, grades, lines, regression
from calibration.examples import Example
from drift_otel import judges
from drift_otel.judges.local import nli, reading
from drift_otel.judges.local.judge import LocalJudge
from drift_otel.judges.scale import Scale

VERSION = 1
_NEAR_THE_LINE = 0.25
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.option("--claims", "claim_files", type=_FILE, multiple=True, required=True, help="Labelled claims.")
@click.option("--runs", "run_files", type=_FILE, multiple=True, required=True, help="Runs with `label.spans`.")
@click.option("--cache", type=click.Path(path_type=Path), default=".cache/inferences", show_default=True)
def main(claim_files: Sequence[Path], run_files: Sequence[Path], cache: Path) -> None:
    """Fits the keyless judges, writes calibration.json, and prints cross-validated figures."""
    found = [e for path in claim_files for e in examples.claims(path)]
    found += [e for path in run_files for e in examples.runs(path)]
    rules = _scale("rules", found, [e.comparison.signals for e in found], {})

    inferences = _inferences(found, Scale(**rules), cache)
    signals = [
        reading.signals(e.comparison, *inferences[i]) if i in inferences else e.comparison.signals
        for i, e in enumerate(found)
    ]
    lone = [
        i for i, (model, _) in inferences.items() if model == nli.ENGLISH and not found[i].comparison.setting.company
    ]
    states = np.array([inferences[i][1].state for i in lone])
    head, graded = grades.fit([found[i] for i in lone], [signals[i] for i in lone], states)
    _take_second_looks(found, Scale(**rules), cache)
    local = _scale("local", found, signals, dict(zip(lone, graded, strict=True)))

    fitted = {"version": VERSION, "rules": rules, "local": local, "grades": head}
    parts = ",\n".join(f"{json.dumps(name)}: {json.dumps(part)}" for name, part in fitted.items())
    Path(judges.__file__).with_name("calibration.json").write_text(f"{{\n{parts}\n}}\n", encoding="utf-8")


def _scale(judge: str, found: list[Example], signals: list[dict[str, float]], graded: dict[int, str]) -> dict[str, Any]:
    fit = regression.fit(found, signals, regression.balance(found))
    drawn, figures = lines.draw(found, fit, signals, graded)
    click.echo("\n  ".join([f"{judge}, cross-validated:", *figures]))
    return {"weights": fit.weights, **drawn}


def _inferences(found: list[Example], rules: Scale, cache: Path) -> dict[int, tuple[str, nli.Inference]]:
    """The model's reading of the examples that the local judge would show it, by their index."""
    questions = {
        index: reading.question(c)
        for index, e in enumerate(found)
        if not e.refuted and reading.needed(c := e.comparison, rules.doubt(c.signals, c.setting))
    }
    answers = _ask(questions.values(), cache)
    return {index: (asked[0], answers[asked]) for index, asked in questions.items()}


def _take_second_looks(found: list[Example], rules: Scale, cache: Path) -> None:
    """Takes the power to block from the paraphrases among the examples that may come near the line."""
    doubts = [(e, rules.doubt(e.comparison.signals, e.comparison.setting)) for e in found if e.may_block]
    looks = [(e, reading.second_look(e.comparison, doubt)) for e, doubt in doubts if doubt.risk > _NEAR_THE_LINE]
    answers = _ask((asked for _, questions in looks for asked in questions), cache)
    for example, questions in looks:
        example.is_paraphrase = any(reading.entails(answers[asked]) for asked in questions)


def _ask(questions: Iterable[reading.Question], cache: Path) -> dict[reading.Question, nli.Inference]:
    judge, keys = LocalJudge(), {asked: json.dumps(asked) for asked in questions}
    cache.parent.mkdir(parents=True, exist_ok=True)
    with shelve.open(str(cache)) as kept:
        for asked in track([asked for asked, key in keys.items() if key not in kept], "Reading"):
            kept[keys[asked]] = judge.infer(*asked)
        return {asked: kept[key] for asked, key in keys.items()}


if __name__ == "__main__":
    main()
