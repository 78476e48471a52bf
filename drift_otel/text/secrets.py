"""Removes credentials from text before it reaches a judge, a report, a span or a log."""

import re

MARK = "[secret]"

_SECRET = re.compile(
    r"\b(?:sk-[\w-]{16,}|(?:gh[pousr]|hf|github_pat)_\w{20,}|AKIA[0-9A-Z]{16}|AIza[\w-]{30,}|xox[abprs]-[\w-]{10,})"
    r"|(?P<keep>(?i:bearer )|(?i:api[_-]?key|secret|password|access[_-]?token)\\?[\"']?\s*[:=]\s*\\?[\"']?)[\w.+/=~-]{8,}"
)


def scrub(text: str) -> str:
    """The text without credentials, and without lone surrogates, which no exporter can encode."""
    if not text.isascii():
        text = text.encode("utf-8", "replace").decode()
    return _SECRET.sub(lambda match: (match["keep"] or "") + MARK, text)
