"""Removes credentials from text before it reaches a judge, a report, a span or a log.

Evidence passes through here too, so prose about keys and passwords has to survive. Fast searches find the few
places that deserve a closer look, and each look is bounded, so the time is linear.
"""

import re
import string
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache

from drift_otel.text.environment import credentials_in

MARK = "[secret]"

_Stretch = tuple[int, int]

_TOKEN_BYTES = (string.ascii_letters + string.digits + "_-").encode()
_TOKENS_AS_X = bytes(ord("x") if byte in _TOKEN_BYTES else ord(" ") for byte in range(256))
_LONG_TOKEN_END = b"x" * 16 + b" "
_ISSUED = re.compile(
    r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[23][0AD]))(?:"
    r"(?:sk|xai|pplx|tvly|nvapi|glpat|pypi|csk|xox[a-z]|xapp|GOCSPX)-[\w-]{12,}"
    r"|(?:gh[pousr]|github_pat|hf|gsk|jina|e2b|r8|lsv2|npm|whsec|dop_v1|[sr]k_(?:live|test))_[\w-]{16,}"
    r"|(?:shp(?:at|ss|ca)|sbp|sb_secret|ntn|lin_api|pcsk|glsa|glc|figd|phx|sntry[su]|dckr_pat|sk)_[\w-]{24,}"
    r"|AGE-SECRET-KEY-1\w{50,}|ATATT3[\w-]{30,}|sq0(?:atp|csp)-[\w-]{20,}|(?<=hv[sb]\.)[\w-]{24,}"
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
_NAME_BEFORE_SIGN = re.compile(rf":[ \t]{{0,20}}+(?:[\"']\\{{0,7}}+|[*_`]{{1,6}}+)?+({_NAME[::-1]})".encode())
_AFTER_NAME = re.compile(
    r"\\*[\"']?[ \t]*(?P<sign>=>?|:)\s{0,20}"
    r"(?:b(?=[\"']))?(?P<quote>\\{0,7}[\"'])?(?P<scheme>(?i:bearer|basic|token) )?"
)
_NAME_IN_PROSE = re.compile(rf"(?:{_NAME})(?:(?: [a-z]{{2,10}}){{0,2}}:? [\"'`]?|%3d)$", re.IGNORECASE)
_SURE_NAME = re.compile(
    r"(?:(?:api|access|secret|private|account|subscription|auth|signing|encryption|license)[ _-]?key"
    r"|(?:access|refresh|auth|api|id|session|bearer|bot)[ _-]?token|[a-z]_token|[a-z](?:[_-]s|(?-i:S))ecret"
    r"|pass(?:word|wd|phrase)|pwd|authorization|cookie|[?&](?:key|token|secret|auth|sig)|[?&-]signature"
    r"|(?-i:[A-Z]_PASS)|(?:db|smtp|mail|user|admin|proxy|ftp)_pass)$",
    re.IGNORECASE,
)
_BARE = re.compile(r"""[^\s"'\\&,;<>(){}\[\]?]+""", re.ASCII)
_TO_SPACE = re.compile(r"""(?:[^\s"'\\,;&<>()\]}]|[,;&<>()\]}]++(?=[^\s"'\\])(?![\w ]{1,30}=|/))++""", re.ASCII)
"""A password may hold punctuation, short of what ends it or begins the next setting."""
_PASSWORD_NAME = re.compile(r"(?:pass(?:word|wd|phrase)?|pwd|secret)$", re.IGNORECASE)
_SETTING_NAME = re.compile(r"(?:[A-Za-z][_.]\w+|(?:^|\n|\\n)[ \t]+[a-z]+)$")
"""Written as no sentence would write it: joined to another word, or indented as in YAML."""
_REST_OF_LINE = re.compile(r"""[^\r\n"'\\]+""")
_UNBROKEN = re.compile(r"[A-Za-z0-9+]{16,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_DIGIT, _LETTER = re.compile("[0-9]"), re.compile("[A-Za-z]")
_NO_VALUE = frozenset(("none", "null", "true", "false", "string", "required", "optional", "str"))
_GLIMPSE = 120

_BACKTICKS = re.compile(r"`+")
_SPAN_OPENING = re.compile(r"""(?:(?<![^\s(\[{"'*_>|:=/“\u3000-\u9fff，：（])|(?<=\\n))`++(?![\s.,;:!?)])""")
_SPAN_CLOSING = re.compile(r"""`++(?=[.,;:!?)\]*_|…”’。，；：）]{0,6}(?:[\s"'\\]|</|\Z))""")
_PHRASE_IN_CODE = re.compile(r"[*_`]{0,3} ?[:=][*_]{0,3} ?`([^`\s]{1,100} [^`\n]{1,100})`")
_LONGEST_SPAN = 500

_MARKDOWN = re.compile(
    r"(?:\r?\n|\\n)(?:\s|\\n){0,20}+(?P<fence>```|~~~)[\w`~]{0,20}+(?:\s|\\n){1,20}+"
    r"(?=[^\s\\]{1,2000}+(?:\s|\\n){1,20}+(?P=fence))"
    r"|(?<![\w*`])[*_`]{1,6}+(?=[^\s*])|(?<![\s=*_`])[*_`]{1,6}+(?![\w*])|(?<= )``? ",
    re.ASCII,
)
"""What opens a fence that holds one word, and the marks at a word's edge. A row of stars may be a masked value."""
_MAY_BE_MARKDOWN = re.compile(r"[*`]|~~~|_\b|\b_")
_EMPHASIS_CLOSING = re.compile(r"(?:\*\*|__)[.,;:!?)]+$")
_NAME_REACH = 80

_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----[\w+/=\s\\:,]*(?:-----END [A-Z ]+-----)?"
)
_IN_ADDRESS = re.compile(
    r"://(?:[^\s/:@\"]{0,200}:([^\s/\"]{1,500}|(?!\d{1,5}[/?#,])[^\s@\"]{1,200})|([\w-]{20,200}))@"
)
_BEARER = re.compile(r"(?i:bearer) ([\w.+/=~-]{7,}[\w=])", re.ASCII)
_WEBHOOK = re.compile(r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/([\w/-]+)")
_BESIDE_ACCESS_KEY = re.compile(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{40}(?![A-Za-z0-9+/])")

_CUES = (b"pass", b"secret", b"token", b"key", b"authorization")
_CUE = re.compile(rb"pass(?:word|wd|phrase|code)|secret|token|key|authorization")
_IN_ELEMENT = re.compile(r">([^<>\n]{1,500})</")
_IN_OPTION = re.compile(r""" +(?:"([^"\n]{1,500})"|'([^'\n]{1,500})'|(?![-<$])([^\s"'\\]*[^\s"'\\.,`]))""")
_OPTION = re.compile(r"(?<![\w-])--[\w-]*$")
_IN_PAIR = re.compile(
    r"""\\*["'], ?(?:\\*["']value\\*["']: ?|b)?\\*["']((?:Basic |Bearer )?[^\s"'\\]{1,500})\\*["'][)}]"""
    r"""|\s+value: ["']?([^\s"'\\]{1,500})| *\| *([^\s|]{1,500}) *\|"""
)
"""A header as a tuple, a variable as a name and a value, or a table's row."""
_IN_SENTENCE = re.compile(
    r"""(?: (?:for|of) [\w@.-]{1,40})?(?: (?:is|was|now|has|been|set|reset|changed|to|provided)){0,4}:? ["'`*]{0,2}"""
    r"""([^\s"'`\\]{5,200}[^\s"'`\\.,;:)*?])"""
)
_BASE64 = re.compile(r"(?=.*\d)(?=.*[a-z])(?=.*[A-Z])[A-Za-z0-9+/]{24,}={0,2}")
_PASSWORD_LIKE = re.compile(r"(?=.*[A-Za-z])(?=.*[\d!@#$%^&*])(?!\d+-[a-z]|[A-Z]+-?\d+$|.*://|.*@.+\.)[!-~]+")
_IN_COMMAND = re.compile(
    r"""\b(?:curl\b[^\n]{0,300}? (?:-u|--user) ?["']?[^\s:]{0,100}:"""
    r"""|mysql\w*\b[^\n]{0,300}? -p["']?|sshpass -p ?["']?"""
    r"""|(?:redis-cli\b[^\n]{0,300}? -a|(?:docker|podman|az) login\b[^\n]{0,300}? -p|sqlcmd\b[^\n]{0,300}? -P) ["']?)"""
    r"""(?!\$)([^\s"'\\]+)"""
)
_COMMANDS = (b"curl ", b"mysql", b"sshpass", b"redis-cli", b" login ", b"sqlcmd")
_IN_SQL = re.compile(
    r"""\b(?:IDENTIFIED(?: WITH \w+)? BY"""
    r"""|(?i:(?:create|alter) (?:user|role)\b[^\n;]{1,100}? (?:password|identified by)))"""
    r""" (?:\\?["']([^\n"'\\]{1,200})|(?<=IDENTIFIED BY )(?![A-Z]+\b)([\w#$]{1,200}))"""
)
_UNDER_OTHER_NAME = re.compile(
    r"(?i:(?:\b(?:pw|passwort|kennwort|mot de passe|contraseña|senha|wachtwoord|пароль)|密码|密碼|パスワード|비밀번호)"
    r"""[\\"']{0,3} ?[:=：] ?[\\"']{0,3}|(?:password|secret)%3D)((?:(?![,;&"'\\])[!-~]){6,200})"""
)
_OTHER_NAMES = "pw|passwort|kennwort|mot de passe|senha|wachtwoord"
_OTHER_NAME_BEFORE_SIGN = re.compile(rf""": ?[\\"'*_`]{{0,3}}(?:{_OTHER_NAMES[::-1]})""".encode())
_NAMES_BEYOND_ASCII = ("ontraseña", "ароль", "密码", "密碼", "パスワード", "비밀번호")


def scrub(text: str) -> str:
    """The text without credentials, and without lone surrogates, which no exporter can encode."""
    if not text.isascii():
        text = text.encode("utf-8", "replace").decode()
    if len(text) < 6:
        return text
    found, may_be_marked_up = _recognised(text)
    if may_be_marked_up:
        starts = {start for start, _ in found}
        found += (stretch for stretch in _under_markdown(text) if stretch[0] not in starts)
    found += credentials_in(text)
    if not found:
        return text
    kept, done = [], 0
    for start, end in sorted(found):
        if start >= done:
            kept += [text[done:start], MARK]
        done = max(done, end)
    return "".join([*kept, text[done:]])


def _recognised(text: str) -> tuple[list[_Stretch], bool]:
    """The credentials as the text is written, and whether Markdown may stand between a name and its value."""
    folded = text.encode("ascii", "replace").translate(_FOLDED)  # One byte a character, so that positions agree.
    shapes = folded.translate(_TOKENS_AS_X) + b" "
    backwards = folded[::-1]
    found: list[_Stretch] = []
    name_ends: list[int] = []
    if shapes.find(_LONG_TOKEN_END) >= 0:
        found += _long_tokens(text, shapes)
    if _NAME_BEFORE_SIGN.search(backwards):
        name_ends += reversed([len(text) - match.start(1) for match in _NAME_BEFORE_SIGN.finditer(backwards)])
        found += _assigned(text, name_ends)
    if folded.find(b"bearer ") >= 0:
        found += (match.span(1) for match in _BEARER.finditer(text) if _is_not_a_word(match[1]))
    for cue in _CUES:
        at = -1
        while (at := folded.find(cue, at + 1)) >= 0:
            if name := _CUE.match(folded, at):
                name_ends.append(name.end())
                found += _announced(text, name.end())
    if b"-" in folded and b" -" in folded and any(command in folded for command in _COMMANDS):
        found += (match.span(1) for match in _IN_COMMAND.finditer(text))
    if b"identified " in folded or (b"'" in folded and b"password '" in folded):
        found += (match.span(match.lastindex or 0) for match in _IN_SQL.finditer(text))
    if has_other_name := _may_have_other_name(text, backwards):
        found += (match.span(1) for match in _UNDER_OTHER_NAME.finditer(text) if _PASSWORD_LIKE.fullmatch(match[1]))
    if "@" in text:
        found += (match.span(match.lastindex or 0) for match in _IN_ADDRESS.finditer(text))
    found = [stretch for start, end in found if (stretch := _within_code_span(text, start, end))]
    for end in name_ends:
        if _MAY_BE_MARKDOWN.search(text, end, end + _NAME_REACH):
            return found, True
    return found, has_other_name and ("*" in text or "`" in text)


def _under_markdown(text: str) -> Iterator[_Stretch]:
    """Credentials that show once the marks are gone. A plain word after a marked name describes it, and stays."""
    pieces, starts, shifts, done = [], [0], [0], 0
    for mark in _MARKDOWN.finditer(text):
        gap = " " if mark["fence"] else ""
        pieces.append(text[done : mark.start()] + gap)
        starts.append(starts[-1] + len(pieces[-1]))
        shifts.append(mark.end() - starts[-1])
        done = mark.end()
    bare = "".join([*pieces, text[done:]])
    for first, last in _recognised(bare)[0] if pieces else ():
        start, end = first + shifts[bisect_right(starts, first) - 1], last + shifts[bisect_right(starts, last - 1) - 1]
        value = bare[first:last]
        is_set_apart = text.endswith(("`", '"', "'"), 0, start)
        if is_set_apart or _is_not_a_word(value) or _PASSWORD_LIKE.fullmatch(value[:_GLIMPSE]):
            closing = _EMPHASIS_CLOSING.search(text, max(start + 1, end - 12), end)
            if stretch := _within_code_span(text, start, closing.start() if closing else end):
                yield stretch


def _may_have_other_name(text: str, backwards: bytes) -> bool:
    if _OTHER_NAME_BEFORE_SIGN.search(backwards) or ("%" in text and b"d3%" in backwards):
        return True
    if text.isascii():
        return False
    has_wide_sign = "：" in text and any(name.encode()[::-1] in backwards for name in _OTHER_NAMES.split("|"))
    return has_wide_sign or any(name in text for name in _NAMES_BEYOND_ASCII)


def _long_tokens(text: str, shapes: bytes) -> Iterator[_Stretch]:
    """Keys that are known by their issuer's prefix, or by the words before them."""
    end = 0
    while (at := shapes.find(_LONG_TOKEN_END, end)) >= 0:
        start, end = shapes.rfind(b" ", 0, at) + 1, shapes.index(b" ", at)
        token = text[start:end]
        if token.isalpha() or _SLUG.fullmatch(token):
            continue
        if (match := _ISSUED.search(text, start, end)) and not _SLUG.fullmatch(match.group()):
            dotted = _DOTTED.match(text, match.end())
            yield match.start(), dotted.end() if dotted else end
            if match.group().startswith(("AKIA", "ASIA")) and (pair := _BESIDE_ACCESS_KEY.search(text, end, end + 120)):
                yield pair.span()
        elif _is_random(token):
            value = start + 2 if text[start - 1 : start + 2].upper() == "%3D" else start
            if _NAME_IN_PROSE.search(text, max(0, start - 40), value):
                yield value, end
    if "hooks" in text:
        yield from (match.span(1) for match in _WEBHOOK.finditer(text))
    if "-----BEGIN" in text:
        yield from (match.span() for match in _PRIVATE_KEY.finditer(text))


def _announced(text: str, name_end: int) -> Iterator[_Stretch]:
    """A value that follows its name with no sign between: in XML, on a command line, in a pair or in a sentence."""
    if (value := _after_cue(text, name_end)) and not value[value.lastindex or 0].startswith(MARK):
        yield value.span(value.lastindex or 0)


def _after_cue(text: str, name_end: int) -> re.Match[str] | None:
    name = text[max(0, name_end - 30) : name_end]
    element = _IN_ELEMENT.match(text, name_end)
    if element and _SURE_NAME.search(name) and "</" not in name.rpartition(">")[2]:
        return element
    for pattern in (_IN_OPTION, _IN_PAIR) if "--" in name and _OPTION.search(name) else (_IN_PAIR,):
        if match := pattern.match(text, name_end):
            value = match[match.lastindex or 0]
            is_plain_option = pattern is _IN_OPTION and not name.endswith("key") and _PASSWORD_LIKE.fullmatch(value)
            is_sure = _SURE_NAME.search(name) and (match[1] or _is_not_a_word(value))
            if is_plain_option or is_sure or _is_random(value):
                return match
    if not (said := _IN_SENTENCE.match(text, name_end)):
        return None
    is_password = name.lower().endswith(("password", "passphrase", "passcode")) and _PASSWORD_LIKE.fullmatch(said[1])
    return said if is_password or _BASE64.fullmatch(said[1]) else None


def _assigned(text: str, name_ends: list[int]) -> Iterator[_Stretch]:
    """Values that are known by the name that they are assigned to."""
    done = 0
    for name_end in name_ends:
        if name_end >= done and (value := _value(text, name_end)):
            yield value
            done = value[1]


def _value(text: str, name_end: int) -> _Stretch | None:
    phrase = _PHRASE_IN_CODE.match(text, name_end)
    if phrase and _is_mixed(phrase[1]) and _PASSWORD_NAME.search(text, max(0, name_end - 30), name_end):
        return phrase.span(1)
    match = _AFTER_NAME.match(text, name_end)
    if match is None or text.startswith(MARK, match.end()):
        return None
    name, start, quote = text[max(0, name_end - 30) : name_end], match.end(), match["quote"]
    bare = _BARE.match(text, start, start + _GLIMPSE)
    value = bare.group().rstrip(".") if bare else ""
    if not _SURE_NAME.search(name):
        shortest = 8 if quote or match["sign"] == "=" else 16
        likely = not name.lower().endswith(("key", "sig", "signature", "pass")) and len(value) >= shortest
        is_random = _is_random(value) or _BASE64.fullmatch(value) is not None
        secret = is_random or (likely and _is_not_a_word(value) and "://" not in value)
    elif quote or match["scheme"] or match["sign"] != ":":
        secret = value.lower() not in _NO_VALUE
    elif _PASSWORD_NAME.search(name) and _SETTING_NAME.search(name) and "\n" not in match.group():
        secret = bool(value) and value.lower() not in _NO_VALUE and not value.startswith("$")
    else:  # After a bare colon it may be prose.
        is_password = _PASSWORD_NAME.search(name) and len(value) >= 6 and _PASSWORD_LIKE.fullmatch(value)
        secret = bool(is_password) or _is_not_a_word(value)
    if not secret:
        return None
    if quote:
        return _whole(text, start, _inside(quote))
    if name.lower().endswith("cookie"):
        return _whole(text, start, _REST_OF_LINE)
    return _whole(text, start, _TO_SPACE if _PASSWORD_NAME.search(name) else _BARE)


def _whole(text: str, start: int, value: re.Pattern[str]) -> _Stretch | None:
    match = value.match(text, start)
    return _within_code_span(text, *match.span()) if match else None


def _within_code_span(text: str, start: int, end: int) -> _Stretch | None:
    """A value without the backtick that closes its code span, or what follows that. Any other backtick is its own."""
    if text.find("`", start, end) < 0 or text.endswith(('"', "'", ">"), 0, start):
        return start, end
    reach = max(0, start - _LONGEST_SPAN)
    before = list(_BACKTICKS.finditer(text, max(reach, text.rfind("\n", reach, start)), start))
    if not before or not _SPAN_OPENING.match(text, before[-1].start()):
        return start, end
    for run in _BACKTICKS.finditer(text, start, end):
        if run.group() == before[-1].group() and _SPAN_CLOSING.match(text, run.start()):
            later = text[run.end() : run.end() + _LONGEST_SPAN].partition("\n")[0].find("`")
            if later < 0 or _SPAN_OPENING.match(text, run.end() + later):
                return (start, run.start()) if run.start() > start else None
    return start, end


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
