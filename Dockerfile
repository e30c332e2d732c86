FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/circulo \
    && /opt/circulo/bin/pip install --no-cache-dir -c /source/constraints.txt /source

FROM python:3.11-slim
COPY --from=build /opt/circulo /opt/circulo
RUN useradd --uid 10001 circulo && install -d -o circulo /data
ENV PATH=/opt/circulo/bin:$PATH CIRCULO_LISTEN=0.0.0.0:50051 CIRCULO_DATA_DIR=/data/circulo
USER 10001
EXPOSE 50051 50080
ENTRYPOINT ["circulo"]
CMD ["serve"]
