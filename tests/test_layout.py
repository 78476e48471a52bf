"""A folder stays small enough to take in at a glance. import-linter holds the layers, and forbids circles."""

from collections import Counter
from pathlib import Path

MOST_MODULES = 14
PACKAGE = Path(__file__).parents[1] / "drift_otel"


def test_no_folder_has_too_many_modules():
    sizes = Counter(str(path.parent.relative_to(PACKAGE)) for path in PACKAGE.rglob("*.py") if path.stem != "__init__")
    assert {folder: size for folder, size in sizes.items() if size > MOST_MODULES} == {}
