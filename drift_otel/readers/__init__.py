"""Recorded runs, from files, folders or standard input. Each format is one module, and is told from the content."""

from drift_otel.readers.files import Found, Skipped, load, read

__all__ = ["Found", "Skipped", "load", "read"]
