"""Every command prints where output is cp1252, as it is when redirected on Windows."""

import json
import os
import subprocess
import sys

import pytest

from tests.readers.samples import WRONG, chat_log, save

AGENT = "import drift_otel as drift; drift.agent(lambda question: '灯台')('灯台?')"
RULES = ["--judge", "rules"]


@pytest.mark.parametrize(
    ("arguments", "status", "shown"),
    [
        (["demo", *RULES], 0, "BLOCK"),
        (["audit", *RULES, "灯台.jsonl"], 1, "BLOCK"),
        (["eval", *RULES, "灯台-claims.jsonl"], 0, "??-claims.jsonl"),
        (["run", *RULES, "--", sys.executable, "-c", AGENT], 0, "drift-otel: "),
        (["serve", *RULES, "--export", "灯台"], 2, "--export"),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_command_prints(tmp_path, arguments, status, shown):
    save(tmp_path / "灯台.jsonl", chat_log(WRONG, "灯台"))
    claim = {"id": "1", "claim": "灯台很高。", "evidence": ["灯台很高。"], "label": "direct"}
    (tmp_path / "灯台-claims.jsonl").write_text(json.dumps(claim), "utf-8")
    command, env = [sys.executable, "-m", "drift_otel", *arguments], {**os.environ, "PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, encoding="cp1252", timeout=120)
    assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr
    assert shown in done.stdout + done.stderr
