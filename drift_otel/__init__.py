"""Checks a research agent's claims against what its tools returned."""
