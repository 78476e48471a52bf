"""What the tools and sources returned, as passages that a judge can be shown."""
