"""The keyless judge that runs a model on the CPU."""
