# From the project's root: docker build -f deploy/Dockerfile -t driftwake .
FROM python:3.15-slim AS build
WORKDIR /source
COPY pyproject.toml README.md ./
COPY producers producers
COPY processors processors
RUN python -m venv --without-pip /opt/driftwake \
 && python -m pip --python /opt/driftwake/bin/python install --no-cache-dir . \
 && find /opt/driftwake -type d -name tests -prune -exec rm -r {} +

FROM python:3.15-slim
COPY --from=build /opt/driftwake /opt/driftwake
RUN install -d -o 10001 -g 10001 /var/cache/driftwake
# Prometheus cannot reach the container's loopback, so bind all interfaces; its network limits access.
ENV PATH=/opt/driftwake/bin:$PATH \
    HOME=/tmp \
    NUMBA_CACHE_DIR=/var/cache/driftwake \
    DRIFTWAKE_METRICS_HOST=0.0.0.0 \
    DRIFTWAKE_METRICS_PORT=9650
USER 10001:10001
EXPOSE 9650
ENTRYPOINT ["driftwake"]
CMD ["--help"]
