"""Hooks on agent frameworks."""
