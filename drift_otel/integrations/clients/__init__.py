"""Hooks on the client libraries of model providers."""
