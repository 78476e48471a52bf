"""Runs a program in a process of its own, for tests that fork or could crash."""

import os
import signal
import subprocess
import sys
import textwrap
from contextlib import suppress


def run(*parts: str, env: dict[str, str] | None = None) -> list[str]:
    """The lines that the program printed. It must end well, and so must any child that it forks."""
    program = "\n".join(textwrap.dedent(part) for part in parts)
    command = [sys.executable, "-u", "-X", "faulthandler", "-W", "ignore::DeprecationWarning", "-c", program]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env={**os.environ, **(env or {})}, start_new_session=True, **pipes) as process:
        try:
            out, errors = process.communicate(timeout=120)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == 0 and "Traceback" not in errors, errors
    return out.splitlines()


FORK = """
import os, sys

def in_child(work):
    if (child := os.fork()) == 0:
        work()
        sys.exit(0)
    assert os.waitpid(child, 0)[1] == 0
"""
