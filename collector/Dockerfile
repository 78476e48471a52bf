# An auditor. Build from the repository's root: docker build -f collector/Dockerfile .
FROM python:3.13-slim
COPY pyproject.toml README.md LICENSE /src/
COPY drift_otel /src/drift_otel
RUN pip install --no-cache-dir /src && useradd --create-home --home-dir /data auditor
USER auditor
# The spool and the judge's model are kept here.
WORKDIR /data
ENTRYPOINT ["drift-otel"]
