"""The audit: segment, keep, seek, trace. Synchronous, with no I/O and no OpenTelemetry."""
