ARG BASE
FROM $BASE
RUN install-packages apt nodejs npm
