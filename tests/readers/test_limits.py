"""Input past a limit is refused clearly, by a process whose memory and CPU time are capped."""

import gzip
import json
import subprocess
import sys

import pytest

from drift_otel.engine.audit import MOST_STEPS
from drift_otel.readers import records
from tests.readers.samples import QUESTION, RIGHT, GenAI, chat_log, otlp, said, save, span, user

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")

CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (400 << 20, 400 << 20))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
from drift_otel.cli import main
main()
"""


def audit(*paths):
    command = [sys.executable, "-c", CAPPED, "audit", "--judge", "rules", "--json", *map(str, paths)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert "Traceback" not in done.stderr
    return done.returncode, [json.loads(line) for line in done.stdout.splitlines()], done.stderr


def test_files_past_a_limit_are_refused_and_the_rest_is_audited(tmp_path):
    with open(tmp_path / "huge", "wb") as file:
        file.truncate(records.MOST_BYTES + 1)
    (tmp_path / "bomb").write_bytes(gzip.compress(b" " * 2**24) * 256)
    (tmp_path / "deep").write_text('{"a":' * 101 + "1" + "}" * 101)
    (tmp_path / "deeper").write_text('{"a":' + "[" * 5_000_000)
    (tmp_path / "brackets").write_text("[" * 5_000_000)
    (tmp_path / "noise").write_text('{"a\n' * 1_000_000)
    causes = {
        "huge": "over the limit of 512 MB",
        "bomb": "unpacks to more than the limit",
        "deep": "nested deeper than the limit of 100",
        "deeper": "nested deeper than the limit of 100",
        "brackets": "expected a JSON object",
        "noise": "gave up on this file after 1,000 broken records",
    }
    status, reports, errors = audit(*(tmp_path / name for name in causes), save(tmp_path / "good", chat_log()))
    assert (status, [report["decision"] for report in reports]) == (2, ["pass"])
    for name, cause in causes.items():
        assert any(f"{name}:" in line and cause in line for line in errors.splitlines()), name


def test_runs_past_a_limit_are_unchecked(tmp_path):
    long = {"messages": [user(QUESTION), *[said("Hm.")] * MOST_STEPS, said(RIGHT)]}
    nested = [span(n, n - 1, n, 9999 - n, GenAI.agent("a", QUESTION, RIGHT)) for n in range(1, 2000)]
    status, reports, _ = audit(save(tmp_path / "long", long), save(tmp_path / "nested", otlp(nested)))
    assert (status, [report["decision"] for report in reports]) == (1, ["unchecked", "unchecked"])
    assert "20,000 steps" in reports[0]["reason"] and "limit of 100 levels" in reports[1]["reason"]


def test_awkward_input_within_the_limits_is_read(tmp_path):
    def tool(number):
        return span(number, number - 1, number, 999 - number, GenAI.tool("relay", "{}", "ok"))

    tools_in_tools = [span(1, 0, 1, 999, GenAI.agent("a", QUESTION, RIGHT)), *map(tool, range(2, 100))]
    unclosed = {"messages": [user(QUESTION), said("<tool_call>" * 100_000), user("Go on."), said(RIGHT)]}
    _, reports, _ = audit(save(tmp_path / "tools", otlp(tools_in_tools)), save(tmp_path / "tags", unclosed))
    assert len(reports) == 2 and not any("limit" in report["reason"] for report in reports)
