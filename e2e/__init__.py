"""Real programs on loopback, and traces to send them, for the tests of `serve` and the fleet benchmark."""
