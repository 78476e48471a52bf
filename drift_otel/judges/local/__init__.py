"""The keyless judge that runs a model on the CPU."""

import os

# Read when ONNX Runtime is imported. Its uploader reports to Microsoft, on a thread that hangs a forked child's exit.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
