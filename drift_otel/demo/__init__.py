"""A small research agent, a corpus for it, and a scripted model that stands in for a real one."""
