"""The spool on a small file system of its own, which only this test's process can see."""

import shutil
import subprocess
import sys

import pytest

OWN_DISK = ["unshare", "--map-root-user", "--mount", "sh", "-c", 'mount -t tmpfs -o size=12m none "$0" && exec "$@"']
PROGRAM = """
import contextlib, itertools, pathlib, sys
from drift_otel.readers.traces.spans import RawSpan
from drift_otel.serve.limits import MIB, Busy, Limits
from drift_otel.serve.spool import Spool

disk, filler = pathlib.Path(sys.argv[1]), sys.argv[2]
spool, names, held = Spool(disk / "spool.db", Limits(quiet=0, reserve_bytes=5 * MIB)), itertools.count(), 0

def add():
    spool.add([RawSpan(str(next(names)), "root", attributes={"text": "x" * 20_000})])

def again(action, *args):
    try:
        return action(*args)
    except Busy:
        return action(*args)

with contextlib.suppress(Busy):
    while filler == "the spool" or held < 50:
        add()
        held += 1
if filler != "the spool":
    with contextlib.suppress(OSError):
        (disk / "log").write_bytes(bytes(12 * MIB))
for _ in range(500):  # Senders go on trying.
    with contextlib.suppress(Busy):
        add()
        held += 1
assert spool.state()["full"]

audited = 0
while trace := again(spool.take):
    again(spool.finish, trace.id, b"verdict" * 200)
    again(spool.sent, spool.unsent(MIB))
    audited += 1
assert audited == held >= 50, (audited, held)
add()
"""


@pytest.mark.parametrize("filler", ["the spool", "another program"])
def test_a_spool_on_a_full_disk_drains_and_then_takes_spans_again(tmp_path, filler):
    if not shutil.which("unshare") or subprocess.run([*OWN_DISK, tmp_path, "true"], capture_output=True).returncode:
        pytest.skip("needs Linux's user namespaces")
    command = [*OWN_DISK, tmp_path, sys.executable, "-c", PROGRAM, tmp_path, filler]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
