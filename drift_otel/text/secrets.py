"""Removes credentials from text before it reaches a judge, a report, a span or a log.

Evidence passes through here too, so prose about keys and passwords has to survive. Plain substring searches find the
few places that deserve a closer look, and each look is bounded, so the time is linear.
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
_LONG_TOKEN = b"x" * 16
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

_HINTS = (b"key", b"secret", b"token", b"pass", b"pwd", b"auth", b"bearer ", b"credential", b"sig", b"cookie")
_NAME = r"(?:key|secret|token|pass(?:word|wd|phrase)?|pwd|auth(?:orization)?|credentials?|sig(?:nature)?|cookie)"
_ASSIGNED = re.compile(
    rf"{_NAME}(?P<closed>\\{{0,7}}[\"'])?[ \t]{{0,20}}(?P<sign>=>?|:|%3d)\s{{0,20}}"
    r"(?:b(?=[\"']))?(?P<quote>\\{0,7}[\"'])?(?P<scheme>(?:bearer|basic|token) )?"
    rf"|(?P<bearer>bearer )|{_NAME}(?: [a-z]{{2,10}}){{0,2}}:? [\"'`]?(?=[\w+/-]{{16}})",
    re.IGNORECASE | re.ASCII,
)
_SURE_NAME = re.compile(
    r"(?:(?:api|access|secret|private|account|subscription|auth|signing|encryption|license)[ _-]?key"
    r"|(?:access|refresh|auth|api|id|session|bearer|bot)[ _-]?token|[a-z]_token|[a-z](?:[_-]s|(?-i:S))ecret"
    r"|pass(?:word|wd|phrase)|pwd|authorization|cookie|[?&](?:key|token|secret|auth|sig)|[?&-]signature)$",
    re.IGNORECASE,
)
_BARE = re.compile(r"""[^\s"'\\&,;<>(){}\[\]?]+""", re.ASCII)
_REST_OF_LINE = re.compile(r"""[^\r\n"'\\]+""")
_UNBROKEN = re.compile(r"[A-Za-z0-9+]{16,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_NO_VALUE = frozenset(("none", "null", "true", "false", "string", "required", "optional"))
_GLIMPSE = 120

_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----[\w+/=\s\\:,]*(?:-----END [A-Z ]+-----)?"
)
_IN_ADDRESS = re.compile(r"://(?:[^\s/:@\"]{0,200}:([^\s/\"]{1,500})|([\w-]{20,200}))@")
_WEBHOOK = re.compile(r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/([\w/-]+)")
_SECRET_VARIABLE = re.compile(r"(?:KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)


def scrub(text: str) -> str:
    """The text without credentials, and without lone surrogates, which no exporter can encode."""
    if not text.isascii():
        text = text.encode("utf-8", "replace").decode()
    if len(text) < 8:
        return text
    folded = text.encode("ascii", "replace").lower()  # One byte a character, so that positions agree.
    found = [*_issued(text, folded), *_named(text, folded)]
    if "@" in text:
        found += [match.span(match.lastindex or 0) for match in _IN_ADDRESS.finditer(text)]
    if not found:
        return text
    kept, done = [], 0
    for start, end in sorted(found):
        if start >= done:
            kept += [text[done:start], MARK]
        done = max(done, end)
    return "".join([*kept, text[done:]])


def _issued(text: str, folded: bytes) -> Iterator[_Stretch]:
    """Keys that are known by their issuer's prefix, or by being in this process's environment."""
    shapes = folded.translate(_TOKENS_AS_X) + b" "
    start = shapes.find(_LONG_TOKEN)
    if start < 0:
        return
    own = _in_environment(len(os.environ))
    while start >= 0:
        end = shapes.index(b" ", start)
        token = text[start:end]
        if not _SLUG.fullmatch(token):
            if (match := _ISSUED.search(text, start, end)) and not _SLUG.fullmatch(match.group()):
                dotted = _DOTTED.match(text, match.end())
                yield match.start(), dotted.end() if dotted else end
            for key in own:
                if key in token:
                    yield start + token.index(key), start + token.rindex(key) + len(key)
        start = shapes.find(_LONG_TOKEN, end)
    if "hooks" in text:
        yield from (match.span(1) for match in _WEBHOOK.finditer(text))


@lru_cache(maxsize=1)
def _in_environment(variables: int) -> tuple[str, ...]:
    """Read again whenever the number of variables changes, as it does when a `.env` file is loaded."""
    return tuple(value for name, value in os.environ.items() if _SECRET_VARIABLE.search(name) and _is_random(value))


def _named(text: str, folded: bytes) -> Iterator[_Stretch]:
    """Values that are known by the name in front of them."""
    for hint in _HINTS:
        at = folded.find(hint)
        while at >= 0:
            resume = at + 1
            if match := _ASSIGNED.match(text, at):
                if value := _value(text, match):
                    yield value
                    resume = value[1]
            elif text.startswith(("KEY-----", "KEY BLOCK-----"), at):
                begin = text.rfind("-----BEGIN ", max(0, at - 50), at)
                if begin >= 0 and (block := _PRIVATE_KEY.match(text, begin)):
                    yield block.span()
                    resume = block.end()
            at = folded.find(hint, resume)


def _value(text: str, match: re.Match[str]) -> _Stretch | None:
    start, quote = match.end(), match["quote"]
    bare = _BARE.match(text, start, start + _GLIMPSE)
    value = bare.group().rstrip(".") if bare else ""
    if not match["sign"]:
        secret = _is_random(value) or bool(match["bearer"] and _is_not_a_word(value))
        return _whole(text, start, _BARE) if secret else None

    name_end = match.start("closed") if match["closed"] else match.start("sign")
    name = text[max(0, match.start() - 20) : name_end].rstrip()
    if not _SURE_NAME.search(name):
        weak = not name.lower().endswith(("key", "sig", "signature", "pass")) and len(value) >= 16
        secret = _is_random(value) or (weak and _is_not_a_word(value) and "://" not in value)
    elif quote or match["scheme"] or match["sign"] != ":":
        secret = value.lower() not in _NO_VALUE
    else:
        secret = _is_not_a_word(value)  # After a bare colon it may be prose.
    if not secret or text.startswith(MARK, start):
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
    return any(map(str.isdigit, value)) and any(map(str.isalpha, value))
