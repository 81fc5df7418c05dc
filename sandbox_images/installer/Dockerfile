# Goes under every layer as it is built, so that each trusts the certificates that the host trusts today.
ARG BASE
FROM $BASE
COPY installer/install-packages /usr/local/sbin/
COPY installer/ca.pem /opt/toolbelt/build-ca.pem
