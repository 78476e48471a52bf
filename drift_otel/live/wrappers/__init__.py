"""Wraps the host's functions and streams, so that they drive the recorder and obey the gate."""
