# A cluster on one host. docs/cluster.md explains the variables, which have no
# defaults where they are secrets.
name: millrun

x-millrun: &millrun
  restart: unless-stopped
  depends_on:
    postgres:
      condition: service_healthy

x-environment: &environment
  MILLRUN_DATABASE_URL: postgres://millrun:${POSTGRES_PASSWORD:?make one with openssl rand -hex 24}@postgres/millrun
  MILLRUN_CONFIG: /etc/millrun/config.toml
  GIT_CONFIG_GLOBAL: /etc/millrun/gitconfig

x-settings: &settings
  type: bind
  source: ${MILLRUN_SETTINGS:?name a folder with config.toml and gitconfig}
  target: /etc/millrun
  read_only: true

services:
  postgres:
    image: postgres:17-bookworm
    restart: unless-stopped
    # Each worker and server opens up to 11 connections.
    command: [postgres, -c, max_connections=200, -c, default_toast_compression=lz4]
    shm_size: 256mb
    environment:
      POSTGRES_USER: millrun
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?make one with openssl rand -hex 24}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that sets up a new volume listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=millrun]
      interval: 2s
      retries: 30

  server:
    <<: *millrun
    build: .
    command: [-C, /repo, serve, --concurrency, "0", --listen, "0.0.0.0:7420"]
    environment:
      <<: *environment
      MILLRUN_TOKEN: ${MILLRUN_TOKEN:?make one with openssl rand -hex 24}
    ports:
      - 127.0.0.1:7420:7420
    volumes:
      - *settings
      - type: bind
        source: ${MILLRUN_CHECKOUT:?name a checkout that belongs to uid 1000}
        target: /repo

  # Each worker's home is in its own container. It holds nothing that must last.
  worker:
    <<: *millrun
    image: ${MILLRUN_WORKER_IMAGE:?name an image that adds your agents and toolchains}
    command: [worker, --concurrency, "3", --drain, 5m]
    # The drain, and then time to push the edits of the steps that it interrupts.
    stop_grace_period: 6m
    scale: ${MILLRUN_WORKERS:-2}
    environment: *environment
    env_file: ${MILLRUN_WORKER_ENV:?name a file with the keys of the agents}
    volumes:
      - *settings

volumes:
  postgres:
