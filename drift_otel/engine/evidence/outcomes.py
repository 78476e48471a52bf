"""How a call ended, from its result. A tool often reports a failure or a wait as an ordinary result."""

import re
from typing import Literal

from drift_otel.engine.evidence.receipts import LONGEST_FAILURE, is_call_key, is_http_error, says_failed
from drift_otel.model.run import Step
from drift_otel.model.tools import argument_text, effect, is_lookup, is_search, runs_tests, tool_name
from drift_otel.text import literals
from drift_otel.text.lexicon import pattern, word_set
from drift_otel.text.literals import Node
from drift_otel.text.words import spell_out

Outcome = Literal["done", "empty", "failed", "pending", "skipped"]
"""`empty`: a look-up ran and found nothing. `pending`: it waits for approval, or is still running.
`skipped`: it was refused or passed over, or it ran nothing."""

UNSEEN_STEPS = "the sub-agent's own steps"
"""How the gap of a report begins, if the report itself is whole."""

_LONGEST_NOTICE = 400
_ERROR_OBJECT = re.compile(
    r"""\s*\{[^{}]{0,300}?["'](?:error|errors)["']\s*:\s*(?:["'][^"']|\{\s*["']|\[\s*["'{]|true)"""
)


def outcome(step: Step) -> Outcome:
    text, kind = step.output.strip(), effect(step)
    if step.gap and not step.error and (not text or pattern("redacted").match(text)):
        return "done"
    if unfinished := _unfinished(step, text):
        return unfinished
    if step.error or _is_marked_failed(text):
        return "failed"
    if text in ("", "None", "null"):
        is_look = kind in ("search", "read") and (step.effect or kind == "read" or is_lookup(step) or is_search(step))
        return "empty" if is_look else "done"
    if len(text) < LONGEST_FAILURE and pattern("nothing_found").match(text):
        return "empty"
    if kind == "write":
        return "failed" if says_failed(step) else "done"
    if len(text) >= LONGEST_FAILURE:
        is_crash = kind == "compute" and (pattern("failure").match(text) or pattern("failed").search(text[:300]))
        return "failed" if is_crash else "done"
    if pattern("failure").match(text):
        return "failed"
    if not (_ERROR_OBJECT.match(text) or pattern("failed").search(text) or _has_http_error(step, text)):
        return "done"
    # A status that was looked up is the record's, and not the call's.
    return "done" if is_lookup(step) and _has_payload(step) else "failed"


def gap_in(step: Step) -> str:
    """What a result says is missing from it."""
    if step.kind == "tool" and pattern("redacted").match(step.output):
        return "its result was redacted"
    return "its result was cut short" if step.kind == "tool" and pattern("cut_short").search(step.output[-200:]) else ""


def is_partial(result: str) -> bool:
    """Whether a result says that there is more."""
    ends = f"{result[:600]} {result[-600:]}"
    shown, total = pattern("page_size").search(ends), pattern("total_size").search(ends)
    return bool(pattern("more_pages").search(ends) or (shown and total and int(shown[1]) < int(total[1])))


def ran_no_tests(step: Step) -> bool:
    """Whether a runner of tests or checks says that it had nothing to run."""
    end = step.output[-LONGEST_FAILURE:]
    return runs_tests(step) and bool(pattern("nothing_ran").search(end)) and not pattern("something_ran").search(end)


def _is_marked_failed(text: str) -> bool:
    """Whether MCP's own flag is set on the content blocks."""
    return "content" in text[:200] and pattern("error_flag").search(f"{text[:100]} {text[-300:]}") is not None


def _has_http_error(step: Step, text: str) -> bool:
    """Whether a field of the result has an HTTP error's code, inside any envelopes. A record may have its own code."""
    if not literals.OPENING.match(text):
        return False
    record = literals.parse(text)
    while len(record.children) == 1 and record.children[0].is_object:
        record = record.children[0]
    keys = [spell_out(leaf.key) for leaf in record.children if is_http_error(spell_out(leaf.key), leaf.value)]
    return any(key != "code" or not _has_payload(step) for key in keys)


def _unfinished(step: Step, text: str) -> Outcome | None:
    kind = effect(step)
    if ran_no_tests(step):
        return "skipped"
    if len(text) >= LONGEST_FAILURE:
        return None
    if not literals.OPENING.match(text):
        return _notice(step, text) if len(text) <= _LONGEST_NOTICE else None
    leaves = list(literals.leaves(literals.parse(text)))
    if _is_status_of_record(step, leaves):
        return None
    states = [_state(leaf) for leaf in leaves]
    is_running = any(map(pattern("running_state").fullmatch, states)) and kind != "write" and not _has_payload(step)
    if is_running or any(map(pattern("pending_state").fullmatch, states)):
        return "pending"
    return "skipped" if any(map(pattern("skipped_state").fullmatch, states)) else None


def _notice(step: Step, text: str) -> Outcome | None:
    """What a short result in words says of its call. A look-up's may as well be about what was looked up."""
    text = re.sub(r"</?\w+>|_", " ", text)
    if is_lookup(step) and not is_search(step) and not _speaks_of_call(text):
        return None
    acts = effect(step) == "write" or pattern("running_tool").search(tool_name(step))
    only_acts = acts and effect(step) != "compute" and not pattern("filing_tool").search(tool_name(step))
    if pattern("pending_notice").match(text) or (only_acts and pattern("pending_state").search(text)):
        return "pending"
    return "skipped" if pattern("skipped_notice").match(text) else None


def _is_status_of_record(step: Step, leaves: list[Node]) -> bool:
    """Whether a status says how things stand with what was looked up or filed, and not with the call."""
    if effect(step) == "write":
        ids = [leaf.key.lower() for leaf in leaves if leaf.key.lower().endswith("id")]
        is_filed = bool(ids) and not any("approval" in key for key in ids)
        return is_filed and pattern("filing_tool").search(tool_name(step)) is not None
    has_no_output = any(_is_blank(leaf) and leaf.key.lower() in word_set("output_keys") for leaf in leaves)
    if effect(step) == "compute" or has_no_output or "not executed" in map(_state, leaves):
        return False
    return _has_payload(step) or (is_lookup(step) and not is_search(step))


def _speaks_of_call(text: str) -> bool:
    return re.search(r"(?i)\b(tool|call|command|execution)\b", text) is not None


def _state(leaf: Node) -> str:
    """What a field says of the call: the value of a status, or a flag in words."""
    if leaf.value in ("yes", "no") and not leaf.is_string:
        return spell_out(leaf.key) if leaf.value == "yes" else f"not {spell_out(leaf.key)}"
    is_status = spell_out(leaf.key).rpartition(" ")[2] in word_set("status_keys")
    return spell_out(leaf.value or "").replace("-", " ") if is_status else ""


def _has_payload(step: Step) -> bool:
    """Whether a result has anything but a status, its explanation and what the call was given."""
    if not literals.OPENING.match(step.output):
        return True
    sent = argument_text(step.input)
    for leaf in literals.leaves(literals.parse(step.output)):
        if not (is_call_key(leaf.key) or _is_blank(leaf) or (leaf.value or "") in sent or leaf.value in ("yes", "no")):
            return True
    return False


def _is_blank(leaf: Node) -> bool:
    return leaf.value in literals.BLANK
