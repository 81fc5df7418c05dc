ARG BASE
FROM $BASE
ENV LANG=C.UTF-8 PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
COPY base/requirements.txt /opt/toolbelt/base-requirements.txt
RUN install-packages apt bash ca-certificates curl file git jq make passwd patch procps \
        python-is-python3 python3 python3-pip python3-venv ripgrep tzdata unzip xz-utils zip \
    && rm /usr/lib/python3*/EXTERNALLY-MANAGED \
    && install-packages pip -r /opt/toolbelt/base-requirements.txt \
    && useradd --uid 1000 --create-home --shell /bin/bash sandbox \
    && install --directory --owner sandbox --group sandbox /workspace
