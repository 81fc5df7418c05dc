ARG BASE
FROM $BASE
COPY python/requirements.txt /opt/toolbelt/python-requirements.txt
RUN install-packages pip -r /opt/toolbelt/python-requirements.txt \
    && HOME=/opt/toolbelt/home python -c "import matplotlib.font_manager" \
    && chmod -R a+rX /opt/toolbelt/home
