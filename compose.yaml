# The mesh on one machine. docs/deploying.md says how to start it.
name: circulo

x-circulo: &circulo
  build: .
  restart: on-failure
  environment:
    CIRCULO_JWT_SECRET: ${CIRCULO_JWT_SECRET:?make one with openssl rand -hex 32}
    CIRCULO_DATABASE_URL: postgresql://circulo:${POSTGRES_PASSWORD:?make one with openssl rand -hex 16}@postgres/circulo
    CIRCULO_SCYLLA_HOSTS: scylla
    CIRCULO_SCYLLA_REPLICATION: "1"
    CIRCULO_REDIS_URL: redis://redis:6379
    CIRCULO_HTTP_LISTEN: 0.0.0.0:50080
    CIRCULO_GRAPH_TARGET: graph:50051
    CIRCULO_POST_TARGET: post:50051
    CIRCULO_RANKING_TARGET: ranking:50051
    CIRCULO_INTERACTION_TARGET: interaction:50051
    CIRCULO_FEED_TARGET: feed:50051
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_started}

services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: circulo
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?make one with openssl rand -hex 16}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, circulo]
      interval: 2s
      retries: 30
  scylla:
    image: scylladb/scylla:6.2
    command: [--smp, "1", --memory, 1G, --overprovisioned, "1"]
    volumes: ["scylla:/var/lib/scylla"]
    healthcheck:
      test: [CMD, cqlsh, scylla, -e, SELECT key FROM system.local]
      interval: 5s
      retries: 60
  redis:
    image: redis:8
    command: [--save, ""]

  migrate:
    <<: *circulo
    command: [migrate]
    depends_on:
      postgres: {condition: service_healthy}
      scylla: {condition: service_healthy}
  graph:
    <<: *circulo
    command: [serve, graph]
    ports: ["127.0.0.1:50061:50051", "127.0.0.1:50081:50080"]
  post:
    <<: *circulo
    command: [serve, post]
    ports: ["127.0.0.1:50062:50051", "127.0.0.1:50082:50080"]
  fanout:
    <<: *circulo
    command: [serve, fanout]
    ports: ["127.0.0.1:50063:50051", "127.0.0.1:50083:50080"]
  feed:
    <<: *circulo
    command: [serve, feed]
    ports: ["127.0.0.1:50064:50051", "127.0.0.1:50084:50080"]
  interaction:
    <<: *circulo
    command: [serve, interaction]
    ports: ["127.0.0.1:50065:50051", "127.0.0.1:50085:50080"]
  notification:
    <<: *circulo
    command: [serve, notification]
    ports: ["127.0.0.1:50066:50051", "127.0.0.1:50086:50080"]
  search:
    <<: *circulo
    command: [serve, search]
    ports: ["127.0.0.1:50067:50051", "127.0.0.1:50087:50080"]
  ranking:
    <<: *circulo
    command: [serve, ranking]

volumes:
  postgres:
  scylla:
