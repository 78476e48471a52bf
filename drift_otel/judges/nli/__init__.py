"""A DeBERTa-v3 NLI model on ONNX Runtime, built from the published weights without torch."""
