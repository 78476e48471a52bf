"""`drift-otel run` puts this folder first on PYTHONPATH, so Python imports this file before the program.

Every Python that the program starts reads it too, so it keeps to syntax that old ones accept.
"""

import hashlib
import os
import sys


def _start_hooks() -> None:
    try:
        from drift_otel.integrations import launch

        launch.join()
    except Exception as error:
        _say_once("%s cannot load drift-otel (%s), so nothing that it runs is checked." % (sys.executable, error))  # noqa: UP031


def _say_once(text: str) -> None:
    name = "unhooked-" + hashlib.sha256(os.fsencode(sys.executable)).hexdigest()
    try:
        with open(os.path.join(os.environ["DRIFT_RUN_JOURNAL"], name), "xb") as marker:
            marker.write(os.fsencode(sys.executable))
    except (KeyError, OSError):
        return
    sys.stderr.write("drift-otel: " + text + "\n")


_here = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _here]
_ourselves = sys.modules.pop("sitecustomize")  # Held, so that this module outlives the import below.
try:
    # The one that this file hides. If there is none, Python ignores the ImportError as it always does.
    __import__("sitecustomize")
finally:
    _start_hooks()
