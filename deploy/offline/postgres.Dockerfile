# Stands in for postgres:17 where that cannot be pulled, as far as compose.yaml uses it.
ARG BASE
FROM $BASE
RUN mkdir -p /etc/postgresql-common \
    && echo "create_main_cluster = false" >/etc/postgresql-common/createcluster.conf \
    && install-packages apt postgresql-17 \
    && install --directory --owner postgres --group postgres --mode 700 /var/lib/postgresql/data
COPY deploy/offline/start-postgres /usr/local/bin/
ENV PGDATA=/var/lib/postgresql/data PATH=/usr/lib/postgresql/17/bin:$PATH
USER postgres
STOPSIGNAL SIGINT
ENTRYPOINT ["start-postgres"]
CMD ["postgres"]
