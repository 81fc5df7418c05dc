# Not a sandbox: Redis, for hosts that have none installed. REDIS_CONFIG holds the text of its configuration.
ARG BASE
FROM $BASE
RUN install-packages apt redis-server && install --directory --owner redis --group redis /data
USER redis
WORKDIR /data
CMD ["bash", "-c", "exec redis-server - <<<\"$REDIS_CONFIG\""]
