# Takes OTLP from agents and sends every span to Jaeger. Addresses default to loopback; docker-compose.yml sets its own.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:LISTEN_GRPC:-127.0.0.1:4317}
        max_recv_msg_size_mib: 32
      http:
        endpoint: ${env:LISTEN_HTTP:-127.0.0.1:4318}
        max_request_body_size: 33554432

processors:
  memory_limiter:
    check_interval: 1s
    limit_mib: 1024
  batch:
    send_batch_size: 512
    send_batch_max_size: 512

exporters:
  otlp_grpc/jaeger:
    endpoint: ${env:JAEGER_GRPC:-127.0.0.1:14317}
    tls:
      insecure: true
    sending_queue:
      # gRPC refuses a large batch whole, and spans that hold web pages are large.
      batch:
        sizer: bytes
        min_size: 0
        max_size: 30000000
  # Jaeger takes neither metrics nor logs. Put your own backend here.
  debug:

service:
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter, batch]
      exporters: [otlp_grpc/jaeger]
    metrics:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [debug]
    logs:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [debug]
  telemetry:
    metrics:
      level: none
