"""What leans on a cut sentence, and so has to go with it. In doubt a sentence goes: left behind, it could mislead."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import groupby, takewhile

from drift_otel.gate.outline import Item, Placed
from drift_otel.model.report import Citation
from drift_otel.text.lexicon import pattern, table, word_set
from drift_otel.text.markdown import refers_back
from drift_otel.text.sentences import is_question
from drift_otel.text.words import URL, has_cjk, is_english, names, term_set, terms, tokens

_WORD = re.compile(r"[^\W\d_]+")
_MID_SENTENCE = re.compile(r"(?<=[a-z,;] )[A-ZÀ-Þ][^\W\d_]+")
_NOTE = re.compile(r"\[\^?(\d{1,3})\]|\[\^([\w-]{1,40})\]|([†‡¹²³⁴⁵⁶⁷⁸⁹]|\\\*)")
_STEP = re.compile(r"\W*step \d", re.IGNORECASE)
_WORD_AND_NUMBER = re.compile(r"\w+ \d")
"""Opens an order such as "Wait 10 minutes", but also a label such as "Room 4"."""
_ARTICLES = ("the", "a", "an")
_QUESTION_OPENING = 120
_LONGEST_SUBJECT = 4
_PRONOUN_REACH = 3
"""How many sentences back "he" or "she" may find a person."""


class Dependence:
    def __init__(
        self, placed: Sequence[Placed], question: str, sources: str, cited: Mapping[Placed, Sequence[Citation]]
    ) -> None:
        """The question and the quoted sources show which capitalised words are names. `cited` are each one's own."""
        self._placed, self._question, self._cited = placed, question, cited
        everything = "\n".join([question, sources, *(sentence.text for sentence in placed)])
        self._proper = set(_MID_SENTENCE.findall(everything))
        self._is_english = is_english(" ".join(sentence.text for sentence in placed[:40]))

    def leaning(self, cut: Collection[Placed]) -> set[Placed]:
        """The cut sentences, and the later ones that lean on them."""
        gone = set(cut)
        known = set(terms(self._question))
        topic, lost_topic, lost_words = set(known), set[str](), set[str]()
        for index, sentence in enumerate(self._placed):
            if sentence in gone or (gone and self._leans(index, gone, known, lost_topic, lost_words)):
                gone.add(sentence)
                lost_topic |= self._subjects(sentence) - topic
                lost_words |= set(terms(sentence.text)) - known
            else:
                known.update(terms(sentence.text))
                topic, lost_topic, lost_words = self._subjects(sentence) or topic, set(), set()
        return gone

    def with_all(self, cut: Collection[Placed], claiming: Collection[Placed]) -> set[Placed]:
        """Also broken lists, and what is left with nothing to introduce. `claiming` say something of their own."""
        gone: set[Placed] = set()
        found = set(cut)
        while found != gone:
            gone = self.leaning(found)
            found = gone | self._of_broken_lists(gone) | self._of_broken_directions(gone)
            found |= self._emptied(gone, claiming) | self._unused_notes(gone)
        return gone

    def _leans(
        self, index: int, gone: set[Placed], known: set[str], lost_topic: set[str], lost_words: set[str]
    ) -> bool:
        sentence = self._placed[index]
        if not gone.isdisjoint(sentence.under):
            return True
        if not gone.isdisjoint(sentence.after) and not self._names_its_subject(sentence):
            return True
        if sentence.block.kind in ("heading", "header", "fence", "code"):
            return False
        before = self._placed[max(0, index - _PRONOUN_REACH) : index]
        if before and before[-1] in gone and self._continues(sentence, before[-1], known, lost_topic, lost_words):
            return True
        if not word_set("personal_pronouns").isdisjoint(tokens(sentence.text)):
            loses_person = any(one in gone and self._subjects(one) - known for one in before)
            if loses_person and not self._names_its_subject(sentence):
                return True
        if pattern("pointing_up").search(sentence.text) or pattern("summing_up").search(sentence.text):
            return not gone.isdisjoint(self._just_before(index))
        return False

    def _continues(
        self, sentence: Placed, last: Placed, known: set[str], lost_topic: set[str], lost_words: set[str]
    ) -> bool:
        """Whether a sentence takes its meaning from the one before it."""
        if is_question(last.text) or any(pattern(tie).search(sentence.text) for tie in ("anaphor", "connective")):
            return True
        if self._names_its_subject(sentence):
            return False
        if not word_set("subject_pronouns").isdisjoint(tokens(sentence.text)):
            return True
        is_same_block = sentence.block is last.block
        if not is_same_block and not (sentence.block.is_plain and last.block.is_plain):
            return False
        if not self._is_english or has_cjk(sentence.text):  # Its subject may be left out, or be a pronoun we lack.
            return True
        if self._has_sourced_subject(sentence, lost_topic, lost_words):
            return False
        first, *rest = tokens(sentence.text) or [""]
        if first == "the" and not (set(terms(" ".join(rest[:2]))) - known).isdisjoint(terms(last.text)):
            return True
        return bool(lost_topic) and not _is_parallel(sentence, last)

    def _has_sourced_subject(self, sentence: Placed, lost_topic: set[str], lost_words: set[str]) -> bool:
        """Whether it opens as "The lighthouse" does, and its source speaks of that apart from what was cut."""
        article, *words = tokens(sentence.text)[: _LONGEST_SUBJECT + 1] or [""]
        opening = list(takewhile(lambda word: word.isalpha() and word not in word_set("stop"), words))
        if article not in _ARTICLES or not opening:
            return False
        verb = next((n for n, word in enumerate(opening) if n and word.endswith(("s", "ed"))), len(opening))
        subject = set(terms(" ".join(opening[:verb])))
        with_plural = terms(" ".join(opening[: verb + 1]))  # What looks like its verb may be its noun.
        if not subject.isdisjoint(lost_words) or not term_set("general_nouns").isdisjoint(with_plural):
            return False
        sources = [cited for cited in self._cited[sentence] if subject.issubset(terms(cited.text))]
        return bool(sources) and not any(
            refers_back(cited.text) or not lost_topic.isdisjoint(terms(f"{cited.title} {cited.text}"))
            for cited in sources
        )

    def _names_its_subject(self, sentence: Placed) -> bool:
        """Whether it opens with a name and goes on to say something of it."""
        if has_cjk(sentence.text):
            return False
        words = _WORD.findall(sentence.text[:200])
        if words and words[0].lower() in (*_ARTICLES, "in"):
            words = words[1:]
            if sentence.text.startswith("In ") and not sentence.text[3].isdigit():
                return False
        elif len(words) < 2 or not (words[0] in self._proper or _is_name(words[0], words[1])):
            return False
        if not words or not words[0][0].isupper() or words[0].lower() in word_set("stop"):
            return False
        return sum(word.islower() for word in words) >= 2 and sentence.text.rstrip("\"'”)").endswith((".", "!"))

    def _subjects(self, sentence: Placed) -> set[str]:
        """Whom or what it may be about: its names, and its first word unless that is a function word."""
        return set(terms(" ".join([*names(sentence.text), *_WORD.findall(sentence.text[:80])[:1]])))

    def _just_before(self, index: int) -> list[Placed]:
        """The earlier sentences of its own outermost block, or else of the one before."""
        start = index
        while start and self._placed[start - 1].block.outer == self._placed[index - 1].block.outer:
            start -= 1
        return list(self._placed[start:index])

    def _of_broken_lists(self, gone: set[Placed]) -> set[Placed]:
        """A procedure or a ranking is wrong without one of its steps. And a cut moves the items that follow it."""
        lists: dict[int, list[Placed]] = defaultdict(list)
        for sentence in self._placed:
            for item in sentence.block.items:
                if item.is_numbered:
                    lists[item.list_id].append(sentence)
        found: set[Placed] = set()
        for members in lists.values():
            if not gone.isdisjoint(members) and self._is_sequence(members):
                found.update(members)
        places = [_place(sentence) for sentence in gone]
        if first := min(filter(None, places), default=0):
            found.update(sentence for sentence in self._placed if _refers_to_item(sentence, first))
        return found

    def _of_broken_directions(self, gone: set[Placed]) -> set[Placed]:
        """Orders that follow one another are a procedure too, without a list's numbers."""
        found: set[Placed] = set()
        for (is_direction, _), group in groupby(self._placed, lambda one: (_is_direction(one), _alternative(one))):
            run = list(group)
            are_labels = all(_WORD_AND_NUMBER.match(one.text) and not _STEP.match(one.text) for one in run)
            if is_direction and not are_labels and not gone.isdisjoint(run):
                found.update(run)
        return found

    def _is_sequence(self, members: Sequence[Placed]) -> bool:
        lead_in = "".join(sentence.text for sentence in members[0].under[-1:])
        if _alternative(members[0]):
            return any(pattern("after_another").search(sentence.text) for sentence in members)
        if any(map(pattern("sequence").search, [self._question[:_QUESTION_OPENING], lead_in])):
            return True
        others = (sentence for sentence in members if not self._names_its_subject(sentence))
        kinds = ("command", "item_reference")
        return any(pattern(kind).search(sentence.text) for sentence in others for kind in kinds)

    def _emptied(self, gone: set[Placed], claiming: Collection[Placed]) -> set[Placed]:
        """Headings, lead-ins and headers with nothing left under them. They would take over what comes next."""
        governing = {above for sentence in self._placed for above in sentence.under}
        in_use = {above for sentence in self._placed if sentence not in gone for above in sentence.under}
        return {one for one in governing - in_use if one.leads_in or one not in claiming}

    def _unused_notes(self, gone: set[Placed]) -> set[Placed]:
        """Footnotes whose marks have all been cut. An entry that gives an address says nothing, and stays."""
        notes = {sentence: _mark(note) for sentence in self._placed if (note := _NOTE.match(sentence.raw))}
        used: dict[bool, set[str]] = {True: set(), False: set()}
        for sentence in self._placed:
            if sentence not in notes:
                used[sentence in gone].update(map(_mark, _NOTE.finditer(sentence.raw)))
        unused = used[True] - used[False]
        lines = {note.line for note, mark in notes.items() if mark in unused and not URL.search(note.raw)}
        return {sentence for sentence in self._placed if sentence.line in lines}


def loses_a_note(placed: Sequence[Placed], gone: Collection[Placed]) -> bool:
    """Whether a sentence that stays has a footnote or a reference of which some is cut."""
    cut_lines = {sentence.line for sentence in gone}
    lost = {_mark(note) for one in placed if one.line in cut_lines and (note := _NOTE.match(one.raw))}
    marks = (mark for one in placed if one not in gone for mark in _NOTE.finditer(one.raw, 1))
    return not lost.isdisjoint(map(_mark, marks))


def _is_direction(sentence: Placed) -> bool:
    return bool(_STEP.match(sentence.text) or pattern("command").search(sentence.text))


def _alternative(sentence: Placed) -> Item | None:
    """Its item, in a list of things to choose from."""
    for above in sentence.under[-1:] if sentence.block.items else ():
        if pattern("alternatives").search(above.text) and not pattern("sequence").search(above.text):
            return sentence.block.items[-1]
    return None


def _mark(note: re.Match[str]) -> str:
    return note[note.lastindex or 0]


def _is_name(first: str, second: str) -> bool:
    """As in "Skerry Bay", and not in "Avoid Warfarin and…", which has no verb to follow."""
    return second[0].isupper() and not first.endswith(("ed", "ing"))


def _is_parallel(sentence: Placed, last: Placed) -> bool:
    """As in "Acme employs 30. Globex employs 40." The second then has a subject of its own."""
    own, other = tokens(sentence.text), tokens(last.text)
    mine, theirs = (set(terms(" ".join(names(one.text)))) for one in (sentence, last))
    frame = {term for term in terms(sentence.text) if not term[0].isdigit()} - mine
    if mine and theirs and mine.isdisjoint(theirs) and len(frame) > 1 and frame.issubset(terms(last.text)):
        return True  # It says the same of another name, wherever that name stands.
    return len(own) > 2 and bool(terms(own[0])) and bool(terms(own[1])) and own[1] in other[1:4]


def _place(sentence: Placed) -> int:
    """Its position in its list, or the number that it gives itself, as in "Step 2:". 0 if it has neither."""
    if sentence.block.items:
        return sentence.block.items[-1].position
    own = pattern("item_reference").match(sentence.text)
    return _number(own["number"]) if own and own["number"] else int(sentence.block.kind == "row")


def _refers_to_item(sentence: Placed, first_cut: int) -> bool:
    for reference in pattern("item_reference").finditer(sentence.text):
        is_own_label = reference.start() == 0 and sentence.text[reference.end() :].startswith((":", "."))
        number = reference["last"] or reference["number"]
        if not is_own_label and (not number or _number(number) >= first_cut):
            return True
    return False


def _number(word: str) -> int:
    return int(word) if word.isdigit() else int(table()["numbers"].get(word.lower(), 1))
