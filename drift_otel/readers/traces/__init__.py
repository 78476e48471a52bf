"""From recorded spans to runs."""
