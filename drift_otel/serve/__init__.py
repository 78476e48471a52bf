"""`drift-otel serve`: receiver -> spool -> auditor -> spool -> sender. Only the spool holds state."""
