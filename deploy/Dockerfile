# The API, the worker and the command line. Build it from the top of the repository.
ARG BASE=debian:trixie-slim
FROM $BASE
COPY sandbox_images/installer/install-packages /usr/local/sbin/
RUN install-packages apt ca-certificates curl passwd python3 python3-pip \
    && rm -f /usr/lib/python3*/EXTERNALLY-MANAGED \
    && mkdir -p /opt/toolbelt \
    && cp --update=none /etc/ssl/certs/ca-certificates.crt /opt/toolbelt/build-ca.pem

WORKDIR /opt/toolbelt/source
COPY pyproject.toml requirements.lock ./
RUN install-packages pip --constraint requirements.lock uv \
    && install-packages pip --constraints requirements.lock --requirements pyproject.toml
COPY LICENSE README.md ./
COPY sandbox_images sandbox_images
COPY toolbelt toolbelt
COPY api api
COPY workers workers
RUN install-packages pip --no-deps --no-binary native-toolbelt . \
    && useradd --uid 10001 --create-home toolbelt \
    && install --directory --owner toolbelt --group toolbelt --mode 700 /data

USER toolbelt
WORKDIR /data
ENV TOOLBELT_DATA_DIR=/data
ENTRYPOINT ["toolbelt"]
