FROM python:3.13-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/venv \
    && /opt/venv/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.13-slim
RUN useradd --uid 10001 --create-home registry \
    && install --directory --owner registry /data
COPY --from=build /opt/venv /opt/venv
COPY scripts/docker-entrypoint /usr/local/bin/
COPY examples/shop /home/registry/examples/shop
ENV PATH=/opt/venv/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    SKILL_REGISTRY_DATA_DIR=/data
USER 10001
WORKDIR /home/registry
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz', timeout=4)"]
ENTRYPOINT ["docker-entrypoint"]
CMD ["serve", "--host", "0.0.0.0"]
