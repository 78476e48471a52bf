"""A reference must exist in the run, and must support the sentence that it stands on."""

from collections.abc import Iterator

from drift_otel.engine.evidence.index import FACTS, Evidence, Passage, address, squeezed
from drift_otel.judges.checks.comparison import Comparison
from drift_otel.judges.checks.mismatch import Mismatch
from drift_otel.text.sentences import shorten
from drift_otel.text.words import specifics

_SHORTEST_PATH = 10


def check(comparison: Comparison) -> Iterator[Mismatch]:
    entry, evidence = comparison.entry, comparison.evidence
    cited: list[Passage] = []
    for url in entry.urls:
        if (pages := _pages(url, evidence)) is None:
            # The front page of a site that was read, or a link beside advice, misleads nobody about a source.
            is_harmless = "/" not in address(url) or evidence.has_address_under(url)
            reason = f"It cites {shorten(url, 80)}, which no tool returned."
            yield Mismatch("weak" if is_harmless else "missing", reason, fault="source_verification")
            return
        cited += pages
    for number in entry.references:
        if evidence.numbered and number not in evidence.numbered and int(number) > max(map(int, evidence.numbered)):
            yield Mismatch(
                "missing", f"It cites [{number}], but no source has that number.", fault="source_verification"
            )
            return
        if number not in evidence.numbered:
            return  # Nothing says which source it means.
        cited += evidence.numbered[number]
    if cited and entry.text not in entry.urls and (mismatch := _misattributed(comparison, cited)):
        yield mismatch


def _pages(url: str, evidence: Evidence) -> list[Passage] | None:
    """What a tool returned from an address. None if none did, or named it."""
    steps = evidence.steps_with(url)
    path = address(url).partition("/")[2]
    if not steps and len(path) > _SHORTEST_PATH and squeezed(path) in evidence.squeezed_text():
        # A page's own links lack its host, and a DOI is seldom written as an address.
        steps = {s.id for s in evidence.steps.values() if path in s.output.lower() and not evidence.failed(s)}
    if not steps:
        return None
    returned = [passage for step in sorted(steps) for passage in evidence.of(step)]
    own = [passage for passage in returned if address(passage.piece.document.url) == address(url)]
    return own or returned


def _misattributed(comparison: Comparison, cited: list[Passage]) -> Mismatch | None:
    """Only where another source plainly says what the cited ones do not."""
    best = next((passage for passage in comparison.ranking[:1] if passage.origin in FACTS), None)
    if best is None or best in cited or comparison.share([best]) < 0.6:
        return None
    held = set().union(*(passage.terms_with_title for passage in cited))
    lacking = specifics(comparison.text).intersection(best.terms) - held
    if not lacking and comparison.share(cited) >= 0.6 * comparison.share([best]):
        return None
    name = (
        f"[{comparison.entry.references[0]}]" if comparison.entry.references else shorten(comparison.entry.urls[0], 80)
    )
    is_plain = bool(lacking) and comparison.share(cited) < comparison.share([best]) >= 0.7
    reason = f"It cites {name}, but another source says this and that one does not."
    return Mismatch("missing" if is_plain else "weak", reason, (best,), "source_misuse")
