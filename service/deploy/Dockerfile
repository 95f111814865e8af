# From the project's root: docker build -f service/deploy/Dockerfile -t recalletta-service .
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY recalletta recalletta
COPY service/recalletta_service service/recalletta_service
RUN python -m venv /opt/recalletta && /opt/recalletta/bin/pip install --no-cache-dir ".[postgres]"

FROM python:3.11-slim
RUN useradd --uid 10001 --home-dir /data --shell /usr/sbin/nologin recalletta \
    && install -d -o 10001 -m 0700 /data
COPY --from=build /opt/recalletta /opt/recalletta
ENV PATH=/opt/recalletta/bin:$PATH \
    RECALLETTA_DATA_DIR=/data \
    RECALLETTA_SERVICE_HOST=0.0.0.0 \
    RECALLETTA_SERVICE_PORT=4800 \
    SQLITE_TMPDIR=/data
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 4800
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s CMD ["python", "-c", "import http.client, os, sys; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['RECALLETTA_SERVICE_PORT']), timeout=8); c.request('GET', '/health'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["recalletta-service"]
CMD ["run"]
