"""The `local` judge: retrieval, exact checks and an NLI model."""

from drift_otel.judges import DEFAULT_STRICTNESS
from drift_otel.judges.rules import RulesJudge


class LocalJudge(RulesJudge):
    name = "local"

    def __init__(self, strictness: float = DEFAULT_STRICTNESS, folder: str | None = None) -> None:
        super().__init__(strictness)
