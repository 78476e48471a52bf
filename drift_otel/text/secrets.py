"""Removes credentials from text before it reaches a judge, a report, a span or a log.

Evidence passes through here too, so prose about keys and passwords has to survive. Fast searches find the few
places that deserve a closer look, and each look is bounded, so the time is linear.
"""

import os
import re
import string
from collections.abc import Iterator
from functools import lru_cache

MARK = "[secret]"

_Stretch = tuple[int, int]

_TOKEN_BYTES = (string.ascii_letters + string.digits + "_-").encode()
_TOKENS_AS_X = bytes(ord("x") if byte in _TOKEN_BYTES else ord(" ") for byte in range(256))
_LONG_TOKEN_END = b"x" * 16 + b" "
_ISSUED = re.compile(
    r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[23][0AD]))(?:"
    r"(?:sk|xai|pplx|tvly|nvapi|glpat|pypi|csk|xox[a-z]|xapp|GOCSPX)-[\w-]{12,}"
    r"|(?:gh[pousr]|github_pat|hf|gsk|jina|e2b|r8|lsv2|npm|whsec|shpat|dop_v1|[sr]k_(?:live|test))_[\w-]{16,}"
    r"|A[KS]IA[0-9A-Z]{16}\b|AIza[\w-]{30,}|(?:fc-|dapi)[0-9a-f]{32}"
    r"|(?<=ya29\.)[\w-]{20,}|(?<=SG\.)[\w-]{20,}|(?<=\d{6}:)AA[\w-]{30,}|eyJ[\w-]{13,})",
    re.ASCII,
)
_DOTTED = re.compile(r"(?:\.[\w-]{8,}){0,4}", re.ASCII)
_SLUG = re.compile(r"[a-z]+(?:[-_](?:[a-z]{1,15}|\d{1,10}|[a-z\d]{1,5})(?![a-z\d])){2,}+")

_NAMES = "key secret token pass password passwd passphrase pwd auth authorization credential credentials sig signature"
_NAME = "|".join([*_NAMES.split(), "cookie"])
_FOLDED = bytes.maketrans((string.ascii_uppercase + "=").encode(), (string.ascii_lowercase + ":").encode())
# Run on the reversed text: an expression that opens with a rare literal is many times faster than one that does not.
_NAME_BEFORE_SIGN = re.compile(rf":[ \t]{{0,20}}+(?:[\"']\\{{0,7}}+)?+({_NAME[::-1]})".encode())
_AFTER_NAME = re.compile(
    r"\\*[\"']?[ \t]*(?P<sign>=>?|:)\s{0,20}"
    r"(?:b(?=[\"']))?(?P<quote>\\{0,7}[\"'])?(?P<scheme>(?i:bearer|basic|token) )?"
)
_NAME_IN_PROSE = re.compile(rf"(?:{_NAME})(?:(?: [a-z]{{2,10}}){{0,2}}:? [\"'`]?|%3d)$", re.IGNORECASE)
_SURE_NAME = re.compile(
    r"(?:(?:api|access|secret|private|account|subscription|auth|signing|encryption|license)[ _-]?key"
    r"|(?:access|refresh|auth|api|id|session|bearer|bot)[ _-]?token|[a-z]_token|[a-z](?:[_-]s|(?-i:S))ecret"
    r"|pass(?:word|wd|phrase)|pwd|authorization|cookie|[?&](?:key|token|secret|auth|sig)|[?&-]signature)$",
    re.IGNORECASE,
)
_BARE = re.compile(r"""[^\s"'\\&,;<>(){}\[\]?]+""", re.ASCII)
_REST_OF_LINE = re.compile(r"""[^\r\n"'\\]+""")
_UNBROKEN = re.compile(r"[A-Za-z0-9+]{16,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_DIGIT, _LETTER = re.compile("[0-9]"), re.compile("[A-Za-z]")
_NO_VALUE = frozenset(("none", "null", "true", "false", "string", "required", "optional"))
_GLIMPSE = 120

_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----[\w+/=\s\\:,]*(?:-----END [A-Z ]+-----)?"
)
_IN_ADDRESS = re.compile(r"://(?:[^\s/:@\"]{0,200}:([^\s/\"]{1,500})|([\w-]{20,200}))@")
_BEARER = re.compile(r"(?i:bearer) ([\w.+/=~-]{7,}[\w=])", re.ASCII)
_WEBHOOK = re.compile(r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/([\w/-]+)")
_SECRET_VARIABLE = re.compile(r"(?:KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)


def scrub(text: str) -> str:
    """The text without credentials, and without lone surrogates, which no exporter can encode."""
    if not text.isascii():
        text = text.encode("utf-8", "replace").decode()
    if len(text) < 8:
        return text
    folded = text.encode("ascii", "replace").translate(_FOLDED)  # One byte a character, so that positions agree.
    shapes = folded.translate(_TOKENS_AS_X) + b" "
    found: list[_Stretch] = []
    if shapes.find(_LONG_TOKEN_END) >= 0:
        found += _long_tokens(text, shapes)
    if _NAME_BEFORE_SIGN.search(backwards := folded[::-1]):
        found += _assigned(text, backwards)
    if folded.find(b"bearer ") >= 0:
        found += (match.span(1) for match in _BEARER.finditer(text) if _is_not_a_word(match[1]))
    if "@" in text:
        found += (match.span(match.lastindex or 0) for match in _IN_ADDRESS.finditer(text))
    if not found:
        return text
    kept, done = [], 0
    for start, end in sorted(found):
        if start >= done:
            kept += [text[done:start], MARK]
        done = max(done, end)
    return "".join([*kept, text[done:]])


def _long_tokens(text: str, shapes: bytes) -> Iterator[_Stretch]:
    """Keys that are known by their issuer's prefix, by the words before them, or from this process's environment."""
    own, end = _in_environment(len(os.environ)), 0
    while (at := shapes.find(_LONG_TOKEN_END, end)) >= 0:
        start, end = shapes.rfind(b" ", 0, at) + 1, shapes.index(b" ", at)
        token = text[start:end]
        if token.isalpha() or _SLUG.fullmatch(token):
            continue
        if (match := _ISSUED.search(text, start, end)) and not _SLUG.fullmatch(match.group()):
            dotted = _DOTTED.match(text, match.end())
            yield match.start(), dotted.end() if dotted else end
        elif _is_random(token):
            value = start + 2 if text[start - 1 : start + 2].upper() == "%3D" else start
            if _NAME_IN_PROSE.search(text, max(0, start - 40), value):
                yield value, end
        yield from ((start + token.index(key), start + token.rindex(key) + len(key)) for key in own if key in token)
    if "hooks" in text:
        yield from (match.span(1) for match in _WEBHOOK.finditer(text))
    if "-----BEGIN" in text:
        yield from (match.span() for match in _PRIVATE_KEY.finditer(text))


@lru_cache(maxsize=1)
def _in_environment(variables: int) -> tuple[str, ...]:
    """Read again whenever the number of variables changes, as it does when a `.env` file is loaded."""
    return tuple(value for name, value in os.environ.items() if _SECRET_VARIABLE.search(name) and _is_random(value))


def _assigned(text: str, backwards: bytes) -> Iterator[_Stretch]:
    """Values that are known by the name that they are assigned to."""
    done = 0
    for name_end in reversed([len(text) - match.start(1) for match in _NAME_BEFORE_SIGN.finditer(backwards)]):
        if name_end >= done and (value := _value(text, name_end)):
            yield value
            done = value[1]


def _value(text: str, name_end: int) -> _Stretch | None:
    match = _AFTER_NAME.match(text, name_end)
    if match is None or text.startswith(MARK, match.end()):
        return None
    name, start, quote = text[max(0, name_end - 30) : name_end], match.end(), match["quote"]
    bare = _BARE.match(text, start, start + _GLIMPSE)
    value = bare.group().rstrip(".") if bare else ""
    if not _SURE_NAME.search(name):
        likely = not name.lower().endswith(("key", "sig", "signature", "pass")) and len(value) >= 16
        secret = _is_random(value) or (likely and _is_not_a_word(value) and "://" not in value)
    elif quote or match["scheme"] or match["sign"] != ":":
        secret = value.lower() not in _NO_VALUE
    else:
        secret = _is_not_a_word(value)  # After a bare colon it may be prose.
    if not secret:
        return None
    if quote:
        return _whole(text, start, _inside(quote))
    return _whole(text, start, _REST_OF_LINE if name.lower().endswith("cookie") else _BARE)


def _whole(text: str, start: int, value: re.Pattern[str]) -> _Stretch | None:
    match = value.match(text, start)
    return match.span() if match else None


@lru_cache(maxsize=16)
def _inside(quote: str) -> re.Pattern[str]:
    return re.compile(rf"(?:(?!{re.escape(quote)})(?:\\.|.))++")


def _is_random(value: str) -> bool:
    """A long unbroken mix of letters and digits."""
    return "://" not in value and any(map(_is_mixed, _UNBROKEN.findall(value)))


def _is_not_a_word(value: str) -> bool:
    return value.isascii() and ((len(value) >= 8 and _is_mixed(value)) or len(value) >= 20)


def _is_mixed(value: str) -> bool:
    return bool(_DIGIT.search(value) and _LETTER.search(value))
