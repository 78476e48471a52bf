"""Measures a judge on labelled claims, runs and TELBench records. A label goes to the scoring alone."""
