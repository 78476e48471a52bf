# Jaeger v2, with traces in memory. Addresses default to loopback; docker-compose.yml sets its own.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:LISTEN_GRPC:-127.0.0.1:14317}
        max_recv_msg_size_mib: 32
      http:
        endpoint: ${env:LISTEN_HTTP:-127.0.0.1:14318}

exporters:
  jaeger_storage_exporter:
    trace_storage: memory

extensions:
  jaeger_storage:
    backends:
      memory:
        memory:
          max_traces: 100000
  jaeger_query:
    # Left on, Jaeger traces its own queries to localhost:4317, whoever listens there.
    enable_tracing: false
    storage:
      traces: memory
    ui:
      config_file: ${env:UI_CONFIG:-collector/jaeger-ui.json}
    http:
      endpoint: ${env:QUERY_HTTP:-127.0.0.1:16686}
    grpc:
      endpoint: ${env:QUERY_GRPC:-127.0.0.1:16685}

service:
  extensions: [jaeger_storage, jaeger_query]
  pipelines:
    traces:
      receivers: [otlp]
      exporters: [jaeger_storage_exporter]
  telemetry:
    metrics:
      level: none
