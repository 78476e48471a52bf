# The parts of the Collector's contrib image that collector/*.yaml use, at the release that docker-compose.yml pins.
dist:
  name: otelcol
  version: 0.163.0
  output_path: .
receivers:
  - gomod: go.opentelemetry.io/collector/receiver/otlpreceiver v0.163.0
processors:
  - gomod: go.opentelemetry.io/collector/processor/batchprocessor v0.163.0
  - gomod: go.opentelemetry.io/collector/processor/memorylimiterprocessor v0.163.0
exporters:
  - gomod: go.opentelemetry.io/collector/exporter/debugexporter v0.163.0
  - gomod: go.opentelemetry.io/collector/exporter/otlpexporter v0.163.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/exporter/loadbalancingexporter v0.163.0
extensions:
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/extension/storage/filestorage v0.163.0
