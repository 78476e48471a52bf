"""Messages and tool calls from any provider, read the same way for live runs and for files."""
