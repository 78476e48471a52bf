"""A judge that has a large language model read the run."""

from drift_otel.judges.llm.judge import LLMJudge

__all__ = ["LLMJudge"]
