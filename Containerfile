# `judge serve` for hosted judges, with its cache in /data or on a server. See docs/guides/serving.md.
FROM python:3.13-slim AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY judge judge
COPY rubrics rubrics
RUN python -m venv /opt/judge && /opt/judge/bin/pip install --no-cache-dir '.[serve,valkey]'

FROM python:3.13-slim
COPY --from=build /opt/judge /opt/judge
RUN useradd --system judge && install -d -o judge /data
USER judge
WORKDIR /data
VOLUME /data
ENV PATH=/opt/judge/bin:$PATH XDG_CACHE_HOME=/data/cache
EXPOSE 8000
HEALTHCHECK CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/v1/health')"]
ENTRYPOINT ["judge", "serve", "--host", "0.0.0.0", "--state", "/data/service"]
CMD ["--config", "/etc/judge/service.toml"]
