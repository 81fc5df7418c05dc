ARG BASE
FROM $BASE
RUN install-packages apt cargo-web gcc libc6-dev mold rustc-web
