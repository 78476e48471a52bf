"""Exact checks, which need no model."""
