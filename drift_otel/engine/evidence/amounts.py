"""A piece's figures, in the unit and at the scale that its keys, its headers or its table's caption give them."""

import re
from collections.abc import Iterator
from dataclasses import replace

from drift_otel.engine.evidence.pieces import Field, Piece
from drift_otel.text import quantities
from drift_otel.text.lexicon import table
from drift_otel.text.quantities import Quantity

_CAPTION = re.compile(r"\bin (thousand|million|billion)s\b|单位\W{1,5}(百万|万|亿)", re.IGNORECASE)
_SHORT_YEAR = re.compile(r"\b[FC]Y ?'?(\d\d)(?!\d)")
_KEY_WORD = re.compile(r"[^\s()\[\],]+")
_SUBUNITS = ("cents", "pence", "minor")


def figures_in(piece: Piece, result: str) -> list[Quantity]:
    """A figure with two readings is there twice."""
    if not piece.fields:
        found = quantities.find(piece.text, result)
    else:
        units = {field.key: unit for field in piece.fields if (unit := quantities.unit(field.value))}
        found = [figure for field in piece.fields for figure in _of_field(field, units.get(field.key), result)]
    found += [Quantity(short.group(), 2000 + int(short[1]), "year") for short in _SHORT_YEAR.finditer(piece.text)]
    if found and (caption := _CAPTION.search(result, 0, 2000) or _CAPTION.search(piece.text)):
        factor = table()["scales"][(caption[1] or caption[2]).lower()]
        found += [replace(q, value=q.value * factor, kind="") for q in found if q.kind in ("", "year")]
    return found


def _of_field(field: Field, unit: tuple[str, float] | None, result: str) -> Iterator[Quantity]:
    """`unit` is one that another field of the same name gives."""
    yield from quantities.find(field.key, result)
    words = _KEY_WORD.findall(field.key.lower())
    for figure in quantities.find(field.value, result):
        if figure.text != field.value.lstrip("-+") or figure.kind not in ("", "year"):
            yield figure
            continue
        if figure.kind == "year":
            yield figure  # "area: 1850" is an amount as well.
        figure = replace(figure, kind="", noun=field.key)
        if unit := unit or (quantities.unit(words[-1]) if len(words) > 1 else None):
            figure = replace(figure, kind=unit[0], size=unit[1])
        yield figure
        for word in words:
            if factor := 0.01 if word in _SUBUNITS else table()["scales"].get(word.removesuffix("s")):
                yield replace(figure, value=figure.value * factor)
