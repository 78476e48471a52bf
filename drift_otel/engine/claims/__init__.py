"""The Claim Keeper: what the agent committed to, and where."""
