"""The paper's auditor, on any OpenAI-compatible endpoint."""

from drift_otel.judges.llm.judge import LLMJudge

__all__ = ["LLMJudge"]
