# Goes on top of collector.yaml, as a second --config. Spans still go straight to Jaeger, and also to one auditor a trace.
extensions:
  file_storage:
    directory: ${env:QUEUE_FOLDER:-./queue}
    create_directory: true

exporters:
  load_balancing:
    routing_key: traceID
    # A fixed list keeps a trace on its auditor through a restart. With `dns`, the rest of it would go to another.
    resolver:
      static:
        hostnames: ${env:AUDITORS}
    protocol:
      otlp:
        timeout: 30s
        tls:
          insecure: true
        # These two lose their spans if the Collector stops, so the persistent queue below does their work.
        sending_queue:
          enabled: false
        retry_on_failure:
          enabled: false
    retry_on_failure:
      enabled: true
      initial_interval: 500ms
      max_interval: 2s
      max_elapsed_time: 0s
    sending_queue:
      storage: file_storage
      sizer: bytes
      queue_size: 2000000000
      # One consumer keeps the order. With more, a root can overtake the evidence that is waiting for a retry.
      num_consumers: 1
      batch:
        sizer: bytes
        min_size: 0
        max_size: 30000000

service:
  extensions: [file_storage]
  pipelines:
    traces:
      exporters: [otlp_grpc/jaeger, load_balancing]
