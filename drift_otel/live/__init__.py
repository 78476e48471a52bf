"""Records an agent as it runs, and audits each handoff and the final answer."""
