ARG BASE
FROM $BASE
RUN install-packages apt cargo-web gcc libc6-dev mold rustc-web
# Cargo takes a mirror only from a file, and looks for one in every folder above the current one.
RUN ln -s /run/toolbelt/network/cargo /.cargo
