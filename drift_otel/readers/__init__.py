"""Recorded runs, from files, folders or standard input. Each format is one module, and is told from the content."""

from drift_otel.readers.files import Skipped, load, read
from drift_otel.readers.formats import Found

__all__ = ["Found", "Skipped", "load", "read"]
