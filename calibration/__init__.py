"""Fits `drift_otel/judges/calibration.json`. Run `python -m calibration --help`."""
