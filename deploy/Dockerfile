# From the repository's root: docker build -f deploy/Dockerfile -t authserver .
FROM python:3.12-slim AS build
COPY . /source
RUN python -m venv /opt/authserver && /opt/authserver/bin/pip install --no-cache-dir /source

FROM python:3.12-slim
COPY --from=build /opt/authserver /opt/authserver
RUN useradd --uid 10001 authserver && install -d -o authserver -m 700 /data
ENV PATH=/opt/authserver/bin:$PATH AUTHSERVER_CONFIG=/data/authserver.toml
USER 10001
VOLUME /data
EXPOSE 8000
HEALTHCHECK CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
ENTRYPOINT ["authserver"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]
