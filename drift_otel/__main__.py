from drift_otel.cli import main

main()
