"""When a live run is audited, on which thread, and who is told."""
