"""How much text a span may carry."""

import json
import os
from collections.abc import Sequence
from typing import Any, Literal, get_args

from drift_otel.text.secrets import scrub

Level = Literal["findings", "none", "full"]
LEVELS: tuple[Level, ...] = get_args(Level)
VARIABLE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
CUT = "… [cut by drift-otel]"

_ON_SPANS = ("span_only", "span_and_event", "true")
_LONGEST_SECRET = 8000
"""Text is scrubbed this far past a cut, so that a credential which straddles it is still recognised."""


def level(chosen: str | None = None) -> Level:
    """The chosen level, or else the one that the GenAI content variable asks for, or else "findings"."""
    if chosen is None:
        asked = os.environ.get(VARIABLE, "").strip().lower()
        return "full" if asked in _ON_SPANS else "none" if asked else "findings"
    if chosen not in LEVELS:
        raise ValueError(f"content must be one of {', '.join(LEVELS)}, not {chosen!r}")
    return chosen


def fit(text: str, most: int) -> str:
    """The text without secrets, in at most `most` bytes. A cut is marked, and never splits a character."""
    clean = scrub(text[: most + _LONGEST_SECRET])
    if size(clean) <= most and len(text) <= most + _LONGEST_SECRET:
        return clean
    return clean[:most].encode()[: most - size(CUT)].decode(errors="ignore") + CUT


def size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode())


def fit_json(messages: Sequence[dict[str, Any]], most: int) -> str:
    """Messages as valid JSON in at most `most` bytes: long texts are cut first, and then the oldest messages go."""
    messages, longest = messages[-100:], most
    while True:
        encoded = json.dumps(_fitted(messages, longest), ensure_ascii=False)
        if size(encoded) <= most or not messages:
            return encoded
        if longest > 200:
            longest = max(200, longest * min(80, 100 * most // size(encoded)) // 100)
        else:
            messages = messages[(len(messages) + 1) // 2 :]


def _fitted(value: object, longest: int) -> object:
    if isinstance(value, str):
        return fit(value, longest)
    if isinstance(value, dict):
        return {key: _fitted(item, longest) for key, item in value.items()}
    return [_fitted(item, longest) for item in value] if isinstance(value, list | tuple) else value
