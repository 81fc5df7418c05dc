# The last layer of every image.
ARG BASE
FROM $BASE
COPY runner /opt/toolbelt/runner
RUN python3 -m compileall -q /opt/toolbelt/runner
USER sandbox
WORKDIR /workspace
