"""Numbers with their scale, unit and precision, and whether one of them states another."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from drift_otel.text import dates
from drift_otel.text.lexicon import table, word_set
from drift_otel.text.words import URL, has_cjk, is_english, terms

_CLOCK = re.compile(
    r"(?<![\d:.])(?P<h>[012]?\d)(?:(?::(?P<m>[0-5]?\d))?\s?(?P<half>[ap])\.?m\b\.?"
    r"|:(?P<m24>[0-5]?\d)(?::(?P<s>\d\d))?(?![\d:])|点(?:(?P<minutes>[0-5]?\d)分?|(?P<thirty>半))?(?!\d))"
    r"|\b(?P<word>noon|midnight)\b",
    re.IGNORECASE,
)
_CONTINENTAL = re.compile(r"(?<![\d.,])(?:\d{1,3}(?:[. \xa0\u202f]\d{3}){1,5}(?:,\d+)?|\d+,\d{1,2})(?![\d,]?\d)")
_MYRIADS = re.compile(r"(\d{1,4})万(\d{4})")
_BARE_CLOCK = re.compile(r"[1-9]\d?:\d\d")
_AFTERNOON = ("下午", "晚上", "傍晚")
_DATES = {"year", "day"}
_TO = re.compile(r" ?[-–—~] ?| to ")
_LOOSE = re.compile(
    r"(?:(?P<above>over|more than|at least|above|exceed\w*|超过)|(?P<below>under|less than|fewer than|up to|below)"
    r"|about|around|approximately|approx\.|roughly|nearly|almost|some|circa|close to|estimated"
    r"|rund|etwa|environ|unos|~|约|約|近)\s*$",
    re.IGNORECASE,
)
_SIGN = re.compile(
    r"(?<![a-zà-ÿа-я\d_%)\]+年月-])(?<![\d%] )(?:(?P<minus>[-−–]|minus |negative )|\+)$|(?<=[$€£¥])(?P<inner>[-−])$",
    re.IGNORECASE,
)
_RELATION = re.compile(
    r"(?:(?P<most>≤|<=|\bat most|\bup to|\b(?:no|not) (?:more|greater|higher) than|不超过)"
    r"|(?P<least>≥|>=|\bat least|\b(?:no|not) (?:less|fewer|lower) than|至少)"
    r"|(?P<below><|\bunder|\bbelow|\b(?:less|fewer|lower) than|低于|少于)"
    r"|(?P<above>(?<![-=])>|\bover|\babove|\b(?:more|greater|higher) than|超过|高于)) ?[-−+]?$",
    re.IGNORECASE,
)
_OPENING_TAG = re.compile(r"<[A-Za-z][^<>]*>$")
_RELATIONS = {"most": "≤", "least": "≥", "below": "<", "above": ">"}
_INLINE_FORMULA = re.compile(
    r"(?P<mark>\$(?<![\w$\\]\$)\$?+)(?![\s,;:)/])"
    r"(?P<formula>(?:\\[A-Za-z]++(?:\{[^{}$\n]{0,40}\})?+|\\.|[A-Za-z]{1,2}+(?![A-Za-z])"
    r"""|(?! [a-z]{2} )[^A-Za-z$\\\n"|`\u3000-\u9fff\uff00-\uffef]){1,200}+)"""
    r"(?<![\s(/,-])(?P=mark)(?![\w$]| \d)",
    re.ASCII,
)
"""Each sign touches the formula, and no word lies between them. So "$5 to $10" and "$5-$10" are prices."""
_LETTER = "[a-zà-öø-ÿа-я]"


@dataclass(frozen=True, slots=True)
class Quantity:
    text: str
    value: float
    """As written, times any scale word. For a time of day, minutes after midnight."""
    kind: str = ""
    """"year", "day" (of a month), "clock", a dimension from the lexicon, or nothing for a plain number."""
    size: float = 1.0
    """The unit, in the dimension's base unit."""
    slack: tuple[float, float] = (0.0, 0.0)
    """How far below and above `value` a source's figure may lie and still be what was said."""
    noun: str = ""
    """The term that it counts, or the month of a day."""
    start: int = 0
    place: float = 1.0
    """What its last digit is worth."""
    sign: str = ""
    """"+" or "-", where one is written. `value` is the size alone, as "fell 3%" states -3%."""
    relation: str = ""
    """"<", "≤", ">" or "≥", where a symbol or words before it make it a limit."""
    scale: float = 1.0
    """What its scale word stands for."""

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def is_ordinal(self) -> bool:
        return self.text[0].isdigit() and self.text.endswith(("st", "nd", "rd", "th")) and not self.kind

    @property
    def is_money(self) -> bool:
        return self.kind in word_set("currencies")

    @property
    def written(self) -> str:
        """With its sign."""
        return self.sign + self.text

    def states(self, source: "Quantity") -> bool:
        """Whether this is `source`, rounded or converted."""
        if source.kind == "clock" and self.text.isdigit() and not self.noun.isalpha():
            return 0 < self.value <= 24 and self.value % 12 * 60 == source.value % 720  # "Open from 9 to 5."
        if self.kind == "clock" or source.kind == "clock":
            return self.kind == source.kind and self._is_at(source)
        if self.kind == source.kind and self.size != source.size:
            converted = source.value * source.size / self.size
            return self.covers(converted) or abs(converted - self.value) <= 0.02 * self.value
        if self.kind == "percent" and not source.kind and 0 < source.value < 1:
            return self.covers(100 * source.value) or self.covers(source.value)
        if self.kind and source.kind not in ("", self.kind):
            return False
        if self.kind == source.kind == "day":
            return (self.value, self.noun) == (source.value, source.noun)
        return self.covers(source.value)

    def _is_at(self, clock: "Quantity") -> bool:
        """Seconds count only where both have them, and "2:15" may be in the afternoon."""
        apart = clock.value - self.value if self.value % 1 and clock.value % 1 else clock.value // 1 - self.value // 1
        return apart == 0 or (apart == 720 and _BARE_CLOCK.fullmatch(self.text) is not None)

    @property
    def bounds(self) -> tuple[float, float]:
        return self.value - self.slack[0] - 1e-9, self.value + self.slack[1] + 1e-9

    def covers(self, value: float) -> bool:
        low, high = self.bounds
        return low <= value <= high

    def is_comparable(self, source: "Quantity") -> bool:
        """Whether both measure the same kind of thing."""
        alike = (self.kind, self.is_ordinal) == (source.kind, source.is_ordinal)
        return alike and bool(self.kind or (self.noun and self.noun == source.noun))


def find(text: str, around: str = "") -> list[Quantity]:
    """`around` is a longer text that shows the language, and so what a comma in a number means."""
    text = URL.sub(lambda url: " " * len(url.group()), text)
    text = without_formula_marks(text, filler=" ")
    text = _MYRIADS.sub(r"\1\2 ", _in_our_notation(text, around or text))
    shares = [_fraction(m) for m in _fractions().finditer(text)]
    text = _fractions().sub(lambda share: " " * len(share.group()), text) if shares else text
    clocks = [_clock(m) for m in _CLOCK.finditer(text)]
    text = _CLOCK.sub(lambda clock: " " * len(clock.group()), text) if clocks else text
    numbers = _joined(list(_numbers().finditer(text)), text)
    return sorted([*shares, *clocks, *numbers], key=lambda q: q.start)


def without_formula_marks(text: str, filler: str = "") -> str:
    """With `filler` for each dollar sign around inline mathematics that has a figure, as those are no money."""

    def bare(found: re.Match[str]) -> str:
        edge = filler * len(found["mark"])
        return edge + found["formula"] + edge if any(map(str.isdigit, found["formula"])) else found.group()

    return _INLINE_FORMULA.sub(bare, text) if "$" in text else text


@cache
def sizes(dimension: str) -> frozenset[float]:
    return frozenset(size for kind, size in _units().values() if kind == dimension)


def unit(word: str) -> tuple[str, float] | None:
    """The dimension and size of a unit. Case counts where the lexicon writes capitals, as in "mW" and "MW"."""
    return _units().get(word) or _units().get(word.lower())


def _joined(matches: list[re.Match[str]], text: str) -> Iterator[Quantity]:
    """Figures that need the next one to be understood: "3 to 5 million", "1 h 35 min" and "12月28日"."""
    pending = [(match, _number(match, text)) for match in reversed(matches)]
    while len(pending) > 1:
        (own, figure), (match, following) = pending.pop(), pending[-1]
        between = text[own.end() : match.start()]
        if figure.kind == following.kind == "duration" and figure.size > following.size and between in (" ", " and "):
            value = following.value + figure.value * figure.size / following.size
            whole = replace(following, text=text[figure.start : match.end()], value=value, start=figure.start)
            pending[-1] = match, whole
        elif own["words"] and own["scale"] and match["words"] and between in (" ", " and ", ", "):
            value = figure.value + following.value  # "Two hundred and fifty"
            pending[-1] = (
                match,
                replace(following, text=text[figure.start : match.end()], value=value, start=figure.start),
            )
        elif _TO.fullmatch(between) and not (own["scale"] or own["unit"] or {figure.kind, following.kind} & _DATES):
            ranged = _number(own, text, match)
            yield ranged if ranged.value <= following.value else figure
        elif between != "月" or following.kind != "day":
            yield figure
    yield from (figure for _, figure in pending)


def _fraction(match: re.Match[str]) -> Quantity:
    percent = table()["fractions"][match.group().lower().replace("-", " ")]
    return Quantity(match.group(), percent, "percent", slack=(4, 4), start=match.start())


def _clock(match: re.Match[str]) -> Quantity:
    minutes: float
    if match["word"]:
        minutes = 720 if match["word"].lower() == "noon" else 0
    else:
        hour = int(match["h"])
        if match["half"]:
            hour = hour % 12 + (12 if match["half"].lower() == "p" else 0)
        elif match.string.endswith(_AFTERNOON, 0, match.start()):
            hour = hour % 12 + 12
        past = match["m"] or match["m24"] or match["minutes"] or (30 if match["thirty"] else 0)
        minutes = hour % 24 * 60 + int(past) + int(match["s"] or 0) / 60
    return Quantity(match.group(), minutes, "clock", start=match.start())


def _number(match: re.Match[str], text: str, upper: re.Match[str] | None = None) -> Quantity:
    """`upper` is the other end of a range, which gives both their scale and unit."""
    digits = (match["digits"] or "").replace(",", "")
    spelled = (match["words"] or "").lower().split("-")
    value = float(digits) if digits else sum(table()["numbers"].get(word, 1) for word in spelled)
    scale_word, unit_word = ((upper or match)[part] or "" for part in ("scale", "unit"))
    if unit_word == "M" or (match["currency"] and unit_word == "m"):
        scale_word, unit_word = "million", ""
    scale = table()["scales"].get(scale_word.lower(), 1)
    kind, size = unit(unit_word or (match["currency"] or "").strip()) or ("", 1.0)
    before, after = text[max(0, match.start() - 24) : match.start()], text[match.end() : match.end() + 24]
    noun = next(iter(terms(after.split(",")[0])), "") if after[:1] in " -" else ""
    if has_cjk(measure_word := after.lstrip()[:1]):
        noun = measure_word
    if not kind and scale == 1 and digits.isdigit():
        if len(match["digits"]) == 4 and 1000 <= value <= 2100:
            sign, relation = _sign(before), _relation(before)
            return Quantity(match.group(), value, "year", start=match.start(), sign=sign, relation=relation)
        if value <= 31 and (beside := _month_beside(before, match.group(), after)):
            month, written, shift = beside
            return Quantity(written, value, "day", noun=month, start=match.start() - shift)

    place = 10.0 ** -len(digits.partition(".")[2]) * scale
    value *= scale
    loose = _LOOSE.search(before)
    may_be_an_id = not kind and scale == 1 and digits == match["digits"] and not digits.endswith("000")
    if loose or (value >= 10_000 and not may_be_an_id):
        place *= 10 ** (0 if "." in digits else len(digits) - len(digits.rstrip("0")))
    margin = min(place / 2, value * (0.1 if loose else 0.05))
    slack = (margin, margin)
    if loose:
        margin = max(margin, value * 0.03)
        slack = (0, value) if loose["above"] else (value / 2, 0) if loose["below"] else (margin, margin)
    return Quantity(
        match.group(), value, kind, size, slack, noun, match.start(), place, _sign(before), _relation(before), scale
    )


def _sign(before: str) -> str:
    if not (sign := _SIGN.search(before)):
        return ""
    return "-" if sign["minus"] or sign["inner"] else "+"


def _relation(before: str) -> str:
    relation = None if _OPENING_TAG.search(before) else _RELATION.search(before)
    return _RELATIONS[relation.lastgroup or ""] if relation else ""


def _month_beside(before: str, day: str, after: str) -> tuple[str, str, int] | None:
    """The month of a day, the two as written, and how far before the day that begins."""
    if after.startswith("日") and (numbered := re.search(r"(?<!\d)(0?[1-9]|1[0-2])月$", before)):
        return dates.month_names()[int(numbered[1]) - 1], numbered.group() + day, len(numbered.group())
    if (first := re.search(r"([A-Z][a-z]+)\.? $", before)) and (month := dates.month(first[1])):
        return month, first.group() + day, len(first.group())
    if (second := re.match(r"\.?(?: of| de)? (?!may\b|mar\b)([^\W\d]+)", after)) and (month := dates.month(second[1])):
        return month, day + second.group(), 0
    return None


def _in_our_notation(text: str, around: str) -> str:
    """With "12.450,5" and "250 000" as "12,450.5" and "250,000", if the text is in a language that writes them so."""
    if not _CONTINENTAL.search(text) or has_cjk(text) or is_english(around):
        return text
    return _CONTINENTAL.sub(lambda number: number.group().translate(str.maketrans(",. \xa0\u202f", ".,,,,")), text)


@cache
def _fractions() -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(table()['fractions']).replace(' ', '[ -]')})(?= of\b)", re.IGNORECASE)


@cache
def _units() -> dict[str, tuple[str, float]]:
    return {
        spelling.replace("_", " "): (dimension, float(size))
        for dimension, units in table()["units"].items()
        for spellings, size in units.items()
        for spelling in spellings.split()
    }


@cache
def _numbers() -> re.Pattern[str]:
    def any_of(words: object) -> str:
        assert isinstance(words, dict)
        return "|".join(map(re.escape, sorted(words, key=len, reverse=True)))

    spelled = any_of(table()["numbers"])
    return re.compile(
        r"(?P<currency>[$€£¥￥₹₩₽₺]|\b(?-i:USD|EUR|GBP|JPY|CNY|RMB|INR|CHF|KRW) )?"
        r"(?<![A-Za-z\d])(?<!\d[,.])(?<!(?-i:[A-Z])-)"
        r"(?:(?P<digits>(?:\d{1,3}(?:,\d{3}){1,5}|\d{1,18})(?:\.\d{1,12})?|(?<![^\s($=<>+-])\.\d{1,12})(?:st|nd|rd|th)?"
        rf"|(?P<words>(?:{spelled})(?:-(?:one|{spelled}))?)\b)"
        rf"(?:\s?(?P<scale>{any_of(table()['scales'])})s?(?!{_LETTER}))?"
        rf"(?:[ -]?(?P<unit>{any_of(_units())})(?!{_LETTER}))?",
        re.IGNORECASE,
    )
