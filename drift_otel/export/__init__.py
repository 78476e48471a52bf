"""What leaves the process: spans, events and metrics."""
