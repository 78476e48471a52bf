"""From written runs to labelled examples. The parts that need torch are not tested here."""

import random
from pathlib import Path

import pytest

from training import examples, written

RUN = """=== mill-1
user: Tell me about the mill.
call: search {"query": "mill"}
result: The Tarn mill has 140 looms. Ilse Varga runs it.
answer:
{0:Here you go!} The mill has {140|c:410} looms. {m:It burned down in 1988.}
"""


def read(tmp_path, text):
    (path := tmp_path / "runs.txt").write_text(text, "utf-8")
    return list(written.read(path))


def test_a_marked_sentence_gives_a_pair(tmp_path):
    (run,) = read(tmp_path, RUN)
    found = examples.from_written(run, {}, random.Random(0))
    assert [(e.comparison.text, e.grades, e.wrong) for e in found if e.kind in ("written", "pair")] == [
        ("Here you go!", ("none",), ()),
        ("The mill has 140 looms.", ("direct",), ()),
        ("The mill has 410 looms.", ("conflicting",), ("410",)),
        ("It burned down in 1988.", ("missing",), ("It burned down in 1988.",)),
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [("answer: It has {140|410} looms.", "not a mark"), ("ask: Who runs it? => Ilse Varga @2", "result that is not")],
)
def test_a_bad_part_is_refused_with_its_run(tmp_path, line, cause):
    with pytest.raises(ValueError, match=f"run mill-1: .*{cause}"):
        read(tmp_path, RUN + line)


def test_every_written_file_can_be_read():
    paths = sorted(Path(written.__file__).with_name("data").rglob("*.txt"))
    assert paths and all(run.answers for path in paths for run in written.read(path))


def test_a_planted_run_shares_the_fold_of_its_original():
    rows = ({"id": name, "group": "mill", "messages": []} for name in ("a", "b", "c", "a#planted"))
    assert len(set(map(examples.fold, rows))) == 1
