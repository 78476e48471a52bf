"""The data that everything shares: a run, its report, and what kind of call a tool is."""
