"""Terms: the content words of a text, in a form that survives inflection, case and accents."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache

import Stemmer

from drift_otel.text import dates
from drift_otel.text.lexicon import table, word_set

_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_TOKEN = re.compile(rf"[{_CJK}]+|\d+(?:,\d{{3}})*(?:\.\d+)?|[^\W\d_{_CJK}]+")
_HAS_CJK = re.compile(f"[{_CJK}]")
_CAPITALISED = rf"[A-ZÀ-ÖØ-Þ](?:[^\W{_CJK}]|['’&-])*"
_NAME = re.compile(rf"(?<![^\W{_CJK}])(?<!['’]){_CAPITALISED}(?: (?:(?:of|de|van|von|la|del) )?{_CAPITALISED}){{0,8}}")
_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])")
_JOINED = re.compile(r"\b(wi|e|take|on|co)-(?=\w)")
_ARTICLES = ("a", "an", "the")
_LABEL = re.compile(r"^[^:.]{1,50}: (?=\S)|(?<=; )[^:.;]{1,40}: ")
_IDENTIFIER = re.compile(r"(?<![\w./-])[A-Za-z0-9]+(?:[-_][A-Za-z0-9]+)*(?![\w/-]|\.\w)", re.ASCII)
_WORDED = re.compile(
    r"[^_]*(?:[g-z][a-z]{2}|[a-z]{2}[g-z]|\dx\d)[^_]*|[\d-]+[A-Za-z]{1,4}"
    r"|(?:[A-Z]Y|[QH]\d|AD|CE)-?(?:19|20)\d\d.{0,3}"
)
"""Figures with a word or a unit, such as "mid-2020", "1990s" and "FY2025". They are an author's own, and no id."""
_WRITTEN = re.compile(
    r"(?P<number>(?:(?<![\w.])\.)?\d+(?:,\d{3})*(?:\.\d+)*)"
    r"|(?<![\w-])--?[A-Za-z][\w-]*"  # A flag
    r"|\b(?:[A-Z]{1,3}|[A-Z][a-z])(?:[+#]+|[-−–])(?!\w)|\b[A-Z]{1,2}\$"  # "A+" and "C$"
    rf"|(?P<word>[{_CJK}]|[^\W\d_{_CJK}]+)"
    rf"|(?<![^\W{_CJK}])(?<![%)\]-])(?<![\d%] )[-−–](?=[$€£¥]?\.?\d)"  # A minus
    r"|(?<=\d)[/:*^](?=\d)|[<>!]=|(?P<other>[^\w\s|])"
)
_SAME_SYMBOL = {"<=": "≤", ">=": "≥", "!=": "≠", "％": "%", "￥": "¥"}
_DASHES = str.maketrans("−–", "--")
_LONGEST_UNIT = 3
_MICRO = re.compile(r"(?<![^\W\d_])[µμ](?=[A-Za-zΩΩ])")
SUBSCRIPTS = str.maketrans("₀₁₂₃₄₅₆₇₈₉", "0123456789")
URL = re.compile(r"""https?://[^\s<>"'`\\\])，。]*[^\s<>"'`\\\]).,;:!?*，。]""")
WHOLE_URL = re.compile(r"""https?://(?>\([^\s()<>"]*\)|\[[^\s\[\]<>"]*\]|'(?=\w)|[^\s<>"'`\\)\]，。])+(?<![.,;:!?*])""")
"""Unlike `URL`, it goes on through an apostrophe and through brackets that it opened."""
_URL_VALUE = re.compile(r"https?://[^\s/]+(?:/(?:(?! https?://)[^\r\n\t])*)?")
_stemmer = Stemmer.Stemmer("english", 0)  # Without its own cache it keeps no state between calls.


def in_plain_letters(text: str) -> str:
    """With "CO₂" as "CO2", and "µF" with either mu as "uF". Its length is the same."""
    return text if text.isascii() else _MICRO.sub("u", text.translate(SUBSCRIPTS))


def tokens(text: str) -> list[str]:
    lowered = in_plain_letters(text).lower()
    return _TOKEN.findall(_JOINED.sub(r"\1", lowered) if "-" in lowered else lowered)


def terms(text: str) -> list[str]:
    """Stems without stop words, in order. Chinese, Japanese and Korean come as pairs of characters."""
    return [term for token in tokens(text) for term in (_terms if len(token) < 24 else _terms.__wrapped__)(token)]


def located_terms(text: str) -> Iterator[tuple[int, int, str]]:
    """Each term with its start and end."""
    for token in _TOKEN.finditer(text):
        found = terms(token.group())
        if len(found) > 1 and has_cjk(token.group()):
            yield from ((token.start() + n, token.start() + n + 2, term) for n, term in enumerate(found))
        else:
            yield from ((token.start(), token.end(), term) for term in found)


def wording(text: str) -> list[str]:
    """The words, figures and symbols in order. Two texts share it only if one is a copy of the other.

    It leaves out what carries no meaning: articles, punctuation, the separators in a number, and the case of a word
    that is no unit or code.
    """
    found: list[str] = []
    for token in _WRITTEN.finditer(_MICRO.sub("u", text)):
        written = token.group()
        if token["number"]:
            found.append(written.replace(",", ""))
        elif token["word"]:
            is_unit = len(written) <= _LONGEST_UNIT and bool(found) and is_number(found[-1])
            is_article = written in _ARTICLES or (written.lower() in _ARTICLES and (not found or len(written) > 1))
            if not is_article:
                found.append(written if is_unit and not written.islower() else written.lower())
        elif not token["other"] or written in "%‰" or unicodedata.category(written) in ("Sc", "Sm", "So"):
            found.append(_SAME_SYMBOL.get(written) or written.translate(_DASHES))
    return found


def is_symbol(token: str) -> bool:
    """Whether a token of a `wording` is neither a word nor a number."""
    return not any(map(str.isalnum, token))


def content_terms(text: str) -> list[str]:
    """The terms that need evidence: no addresses, and no talk about the sources themselves."""
    found = terms(URL.sub(" ", text))
    return [t for t in found if t not in term_set("meta")] or found


@cache
def term_set(name: str) -> frozenset[str]:
    """One of the lexicon's word lists, as terms."""
    return frozenset(terms(" ".join(word_set(name))))


@cache
def month_terms() -> frozenset[str]:
    return frozenset(terms(" ".join(dates.month_names())))


def is_url(value: str, *, is_declared: bool = False) -> bool:
    """Whether all of a value is one web address. One that `is_declared` to be an address may have spaces."""
    if is_declared:
        return _URL_VALUE.fullmatch(value) is not None
    return bool(URL.fullmatch(value) or WHOLE_URL.fullmatch(value))


def is_number(term: str) -> bool:
    return term[0].isdigit()


def has_cjk(text: str) -> bool:
    return _HAS_CJK.search(text) is not None


def is_english(text: str) -> bool:
    """False for other scripts, and for text with two or more foreign function words and fewer English ones."""
    words = [w for w in tokens(text[:2000]) if not is_number(w)]
    letters = "".join(words)
    if sum(c > "\u024f" for c in letters) > 0.15 * len(letters):
        return False
    foreign = sum(w in word_set("foreign") for w in (text[:1].lower() + text[1:2000]).split())
    return foreign <= max(1, sum(w in word_set("stop") for w in words))


def language(text: str) -> str:
    """As finely as word overlap cares: "english", "cjk" or "other"."""
    return "english" if is_english(text) else "cjk" if has_cjk(text) else "other"


def names(sentence: str) -> list[str]:
    """Runs of capitalised words, less a lone first word, which any sentence capitalises, and less units."""
    found = []
    for match in _NAME.finditer(sentence):
        name = match.group()
        opens = sentence[max(0, match.start() - 3) : match.start()].rstrip(" \"'“(")[-1:] in ("", ":", ".", "!")
        opens |= sentence.endswith("; ", 0, match.start()) and sentence[match.end() : match.end() + 2].islower()
        first, _, rest = name.partition(" ")
        if opens and (not rest or first.lower() in word_set("stop")) and not (first.isupper() and len(first) > 1):
            name = rest
        is_unit = name.isupper() and sentence[max(0, match.start() - 2) : match.start()].strip()[-1:].isdigit()
        if content_terms(name) and not is_unit:
            found.append(name)
    return found


def without_label(text: str) -> str:
    """Without an opening such as "Key Point:", whose capitals name nothing."""
    return _LABEL.sub("", text)


def identifiers(text: str) -> list[str]:
    """Codes that mix letters and digits, such as "NK412" and "5d1f7c20-9be4". They cannot be reworded."""
    found = _IDENTIFIER.findall(URL.sub(" ", text))
    mixed = (code for code in found if len(code) > 4 and sum(map(str.isdigit, code)) > 1)
    return [code for code in mixed if not _WORDED.fullmatch(code) and any(map(str.isalpha, code))]


def specifics(text: str) -> set[str]:
    """The terms that make a claim this claim and no other: its names and figures."""
    found = content_terms(text)
    if has_cjk(text):
        return set(found)
    return {*filter(is_number, found), *terms(" ".join(names(text)))}


def negated(text: str) -> bool:
    lowered = text.lower().replace("not only", "")
    return "n't" in lowered or "n’t" in lowered or not word_set("negation").isdisjoint(tokens(lowered))


def spell_out(key: str) -> str:
    """A JSON key as words: "OutdoorSeating" and "outdoor_seating" are both "outdoor seating"."""
    return _HUMP.sub(" ", key).replace("_", " ").lower().replace("wi fi", "wifi").strip()


@lru_cache(maxsize=2048)  # A larger one is no faster on real pages.
def _terms(token: str) -> tuple[str, ...]:
    if token in word_set("stop"):
        return ()
    if is_number(token):
        whole, _, fraction = token.replace(",", "").partition(".")
        return (f"{whole.lstrip('0') or 0}.{fraction.rstrip('0')}".rstrip("."),)
    if token in table()["numbers"]:
        return (str(table()["numbers"][token]),)
    if len(token) < 5 and (month := dates.month(token)).startswith(token):
        token = month
    if has_cjk(token):
        return tuple(token[i : i + 2] for i in range(max(1, len(token) - 1)))
    if not token.isascii():
        token = "".join(c for c in unicodedata.normalize("NFKD", token) if not unicodedata.combining(c)) or token
    return (_stemmer.stemWord(token),)
