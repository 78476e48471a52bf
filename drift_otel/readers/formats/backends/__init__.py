"""What tracing back ends export. These formats give spans, which `readers.traces` makes into runs."""
