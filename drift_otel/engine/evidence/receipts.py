"""Whether a write's result says that it failed, read field by field and through any envelopes."""

from collections.abc import Sequence

from drift_otel.model.run import Step
from drift_otel.model.tools import tool_name
from drift_otel.text import literals
from drift_otel.text.lexicon import pattern, word_set
from drift_otel.text.literals import Node
from drift_otel.text.words import spell_out, terms

LONGEST_FAILURE = 2000
"""A longer text is a page that happens to open with such words."""

_Worked = bool | None
"""None if it does not say."""


def says_failed(step: Step) -> bool:
    return _Receipt(step).of_text(step.output.strip()) is False


def is_http_error(key: str, value: str | None) -> bool:
    return bool(pattern("http_key").fullmatch(key) and pattern("http_error").fullmatch(value or ""))


class _Receipt:
    def __init__(self, step: Step) -> None:
        self._verb = set(terms(spell_out(tool_name(step)))[:1])
        self._given = {leaf.value for leaf in literals.leaves(literals.parse(step.input)) if leaf.value}

    def of_text(self, text: str) -> _Worked:
        is_short = len(text) < LONGEST_FAILURE
        if literals.OPENING.match(text):
            if (worked := self._of_node(literals.parse(text))) is not None:
                return worked
        elif pattern("failed_write").match(text) or (is_short and pattern("failure").match(text)):
            return False
        return False if is_short and pattern("failed").search(text) else None

    def _of_node(self, node: Node) -> _Worked:
        if node.value is not None:
            return self.of_text(node.value) if node.is_string and not self._was_given(node) else None
        if node.is_object:
            return self._of_record(node.children)
        items = {self._of_node(item) for item in node.children}
        if items == {False}:
            return False
        return True if True in items else None

    def _of_record(self, fields: Sequence[Node]) -> _Worked:
        """An inner record speaks for the call if it is in an envelope, is named for the call, or is all there is."""
        filled = [field for field in fields if field.children or field.value not in literals.BLANK]
        said = {self._of_field(field, filled) for field in filled}
        for field in filled:
            is_named = bool(field.children) and not self._verb.isdisjoint(terms(spell_out(field.key)))
            if _is_envelope(field) or is_named or (field.children and len(filled) == 1):
                said.add(self._of_node(field))
        if False in said:
            return False
        return True if True in said else None

    def _of_field(self, field: Node, record: Sequence[Node]) -> _Worked:
        key, value = spell_out(field.key), field.value or ""
        if pattern("error_key").fullmatch(key):
            is_partial = bool(field.children) and not field.is_object and any(map(self._holds_results, record))
            return False if self._is_error(field) and not is_partial else None
        if value in ("yes", "no") and not field.is_string:
            is_outcome = pattern("success_state").fullmatch(key) or (self._verb and set(terms(key)) == self._verb)
            return value == "yes" if is_outcome else None
        if is_http_error(key, value):
            return False if key != "code" or self._is_about_call(record) else None
        if pattern("exit_key").fullmatch(key):
            return False if value.lstrip("-").isdigit() and value != "0" else None
        if not pattern("outcome_key").fullmatch(key):
            return None
        if pattern("failed_state").fullmatch(spell_out(value)):  # The call may have asked for that very status.
            return self._was_given(field) or not self._verb.isdisjoint(terms(value))
        return True if pattern("success_state").fullmatch(spell_out(value)) else None

    def _is_error(self, field: Node) -> bool:
        """An error's field may be there only to say that there was none."""
        leaves = literals.leaves(field) if field.children else [field]
        return any(
            leaf.value not in literals.BLANK
            and not pattern("no_error").fullmatch(leaf.value or "")
            and not (leaf is field and leaf.is_string and self._was_given(leaf))
            for leaf in leaves
        )

    def _holds_results(self, field: Node) -> bool:
        """Beside results, a list of errors is of the other items."""
        return field.key in word_set("envelope_keys") and any(
            leaf.value not in literals.BLANK and not self._was_given(leaf) for leaf in literals.leaves(field)
        )

    def _is_about_call(self, record: Sequence[Node]) -> bool:
        """Whether a `code` among these fields is the call's. What was written may have a code of its own."""
        return not any(
            pattern("success_state").fullmatch(field.value or "")
            or (field.value not in (None, "yes", "no") and not self._was_given(field) and not is_call_key(field.key))
            for field in record
        )

    def _was_given(self, field: Node) -> bool:
        return field.value in self._given


def is_call_key(key: str) -> bool:
    return not word_set("call_keys").isdisjoint(spell_out(key).split())


def _is_envelope(field: Node) -> bool:
    key = spell_out(field.key)
    return key in word_set("envelope_keys") or pattern("response_key").fullmatch(key) is not None
