"""Importing drift-otel against importing the OpenTelemetry SDK, in CPU time, each in fresh processes."""

import statistics
import subprocess
import sys

ROUNDS = 9
HEAVY = {"openai", "onnxruntime", "numpy", "tokenizers", "huggingface_hub"}
STATEMENTS = {
    "the OTel SDK": "import opentelemetry.sdk.trace, opentelemetry.sdk.trace.export",
    "import drift_otel": "import drift_otel",
    "and decorate a function": "import drift_otel; drift_otel.agent(drift_otel.llm(drift_otel.tool(len)))",
}
PROGRAM = "import sys, time; began = time.process_time(); {}; print(time.process_time() - began, *sys.modules)"


def measure(statement: str) -> tuple[float, set[str]]:
    seconds, *modules = subprocess.check_output([sys.executable, "-c", PROGRAM.format(statement)], text=True).split()
    return float(seconds), HEAVY.intersection(modules)


if __name__ == "__main__":
    rounds = [[measure(statement) for statement in STATEMENTS.values()] for _ in range(ROUNDS)]
    medians = [statistics.median(seconds for seconds, _ in column) for column in zip(*rounds, strict=True)]
    print(f"{'':26}{'ms':>6}{'ratio':>8}  heavy modules")
    for name, median, (_, heavy) in zip(STATEMENTS, medians, rounds[0], strict=True):
        print(f"{name:26}{median * 1000:6.0f}{median / medians[0]:7.2f}x  {', '.join(sorted(heavy)) or 'none'}")
