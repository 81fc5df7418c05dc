# Run ./init once to write .env, then: docker compose up --detach --build --scale worker=3
name: toolbelt

x-toolbelt: &toolbelt
  image: ${SERVICE_IMAGE:-toolbelt-service:local}
  pull_policy: never
  env_file: .env
  environment:
    TOOLBELT_OPERATOR_KEY: ${TOOLBELT_OPERATOR_KEY:?run deploy/init to make the secrets}
    TOOLBELT_SECRET_KEYS: ${TOOLBELT_SECRET_KEYS:?run deploy/init to make the secrets}
    TOOLBELT_DATABASE_URL: ${TOOLBELT_DATABASE_URL:-postgresql://toolbelt:${POSTGRES_PASSWORD}@postgres/toolbelt}
    TOOLBELT_REDIS_URL: ${TOOLBELT_REDIS_URL:-redis://:${REDIS_PASSWORD}@redis}
    TOOLBELT_PUBLIC_URL: ${TOOLBELT_PUBLIC_URL:-http://127.0.0.1:${API_PORT:-8013}}
  volumes:
    - data:/data
  init: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges]
  logging: &logging
    driver: local

x-with-docker: &with-docker
  group_add: ["${DOCKER_GID:?run deploy/init to find it}"]
  volumes:
    - data:/data
    - ${DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock

x-health: &health
  interval: 5s
  timeout: 5s
  retries: 3
  start_period: 60s

services:
  postgres:
    image: ${POSTGRES_IMAGE:-postgres:17}
    environment:
      POSTGRES_USER: toolbelt
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run deploy/init to make the secrets}
    command: [postgres, -c, max_connections=300]
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      <<: *health
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, toolbelt]
    restart: unless-stopped
    logging: *logging

  redis:
    image: ${REDIS_IMAGE:-redis:7}
    user: redis
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run deploy/init to make the secrets}
    # The password goes in on standard input, to stay out of the host's process list.
    command: [bash, -c, 'exec redis-server - --appendonly yes <<<"requirepass $$REDISCLI_AUTH"']
    volumes:
      - redis:/data
    healthcheck:
      <<: *health
      test: [CMD-SHELL, redis-cli ping | grep PONG]
    restart: unless-stopped
    logging: *logging

  migrate:
    <<: *toolbelt
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command: [migrate]
    depends_on:
      postgres: {condition: service_healthy}

  # Builds the sandbox images once, rather than once in each worker.
  images:
    <<: [*with-docker, *toolbelt]
    command: [images]

  api:
    <<: *toolbelt
    command: [api, --host, 0.0.0.0]
    ports:
      - ${API_ADDRESS:-127.0.0.1}:${API_PORT:-8013}:8013
    depends_on:
      migrate: {condition: service_completed_successfully}
      redis: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, curl, --fail, --silent, --noproxy, "*", "http://127.0.0.1:8013/healthz"]
    stop_grace_period: 60s
    restart: unless-stopped

  worker:
    <<: [*with-docker, *toolbelt]
    command: [worker]
    scale: ${WORKERS:-1}
    depends_on:
      migrate: {condition: service_completed_successfully}
      images: {condition: service_completed_successfully}
      redis: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD-SHELL, "find /tmp -maxdepth 1 -name 'toolbelt-worker-*.alive' -newermt '-15 seconds' | grep ."]
    stop_grace_period: 120s
    restart: unless-stopped

volumes:
  data:
  postgres:
  redis:
