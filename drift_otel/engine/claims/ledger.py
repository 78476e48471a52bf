"""The ledger of claims. It gives out their ids, and knows when two texts make the same claim."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from drift_otel.model.report import ClaimType, Verdict
from drift_otel.text.markdown import Form
from drift_otel.text.words import wording

Role = Literal["statement", "claim", "answer", "constraint", "premise", "argument", "guess"]
"""`statement`: a sentence that was delivered. `claim`: one that a caller asked to have graded.
`answer`: a bare answer joined to its question. `constraint`: a condition
of the question, which a bare answer claims to meet. `premise`: something that the agent took as fact on the way.
`argument`: an id in a call that changed something. `guess`: a hypothesis that nothing came to rest on."""


@dataclass(frozen=True, slots=True)
class Place:
    """Where a claim stands in a step's output."""

    step_id: str
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Entry:
    """A claim, or a sentence that may be one. `introduced_at`, `consequential_at` and `used_by` are span ids."""

    id: str
    """Empty until the ledger admits it."""
    text: str
    """The sentence that is checked, without markup or references. The words as written are at `places`."""
    type: ClaimType = "evidence"
    role: Role = "statement"
    context: str = ""
    """What it needs in order to be understood: its lead-in, what its pronoun refers to, or a bare answer's question."""
    form: Form = "prose"
    value: str = ""
    """For a bare answer, the answer itself."""
    places: tuple[Place, ...] = ()
    urls: tuple[str, ...] = ()
    """The addresses and DOIs that it gives."""
    references: tuple[str, ...] = ()
    """Its [n] marks that the text's own list of sources does not turn into an address."""
    introduced_at: str = ""
    consequential_at: str | None = None
    used_by: tuple[str, ...] = ()
    rests_on: tuple[str, ...] = ()
    restates: tuple[str, ...] = ()
    """Those of `rests_on` that it only repeats. Once it has a source of its own, it no longer needs them."""
    verdict: Verdict | None = None

    @property
    def direct(self) -> bool:
        return self.verdict is not None and self.verdict.support == "direct"

    @property
    def identity(self) -> tuple[object, ...]:
        """The same for two copies of a sentence, with the same figures, context and references."""
        figures = "".join(c for c in self.text if c in "-−%$€£")
        return tuple(wording(self.text)) or self.text, figures, self.context, self.urls, self.references


class Ledger(Mapping[str, Entry]):
    """Entries by id, in the order in which they were admitted."""

    def __init__(self, earlier: "Ledger | None" = None) -> None:
        self._entries: dict[str, Entry] = dict(earlier._entries) if earlier else {}
        self._ids: dict[object, str] = dict(earlier._ids) if earlier else {}

    def __getitem__(self, claim_id: str) -> Entry:
        return self._entries[claim_id]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def merged(self, draft: Entry) -> Entry:
        """A draft with the id, the verdict and the places of the entry that it repeats, if there is one."""
        if (earlier := self.get(self._ids.get(draft.identity, ""))) is None:
            return draft
        places = tuple(dict.fromkeys([*earlier.places, *draft.places]))
        return replace(draft, id=earlier.id, verdict=earlier.verdict, places=places)

    def admit(self, entry: Entry) -> Entry:
        """Stores an entry, and gives a new one the next id."""
        if not entry.id:
            entry = replace(entry, id=f"c{len(self) + 1}")
            self._ids[entry.identity] = entry.id
        self._entries[entry.id] = entry
        return entry
