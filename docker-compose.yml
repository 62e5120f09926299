# docker compose up                      one container
# docker compose --profile cluster up    the same API on PostgreSQL, S3 and Dask
# docs/containers.md describes both.
name: explain

x-explain: &explain
  build: .
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-api: &api
  <<: *explain
  ports: ["${PUBLISH:-127.0.0.1:8000}:8000"]
  env_file: [{path: explain.env, required: false}]

x-cluster-member: &member
  <<: *explain
  profiles: [cluster]
  networks: [private]
  volumes: ["certificates:/certificates:ro"]
  healthcheck: {disable: true}

x-store-keys: &store-keys
  AWS_ACCESS_KEY_ID: explain
  AWS_SECRET_ACCESS_KEY: ${CLUSTER_PASSWORD:-}

x-cluster-settings: &cluster-settings
  <<: *store-keys
  AWS_DEFAULT_REGION: us-east-1
  AWS_ENDPOINT_URL: http://s3:8333
  EXPLAIN_STORAGE_URL: s3://explain
  EXPLAIN_CLUSTER_URL: tls://scheduler:8786
  EXPLAIN_CERTIFICATES_DIR: /certificates

x-after-setup: &after-setup
  setup: {condition: service_completed_successfully}

services:
  explain:
    <<: *api
    profiles: [""]  # only when no profile is named
    volumes: ["data:/data"]

  api:
    <<: *api
    profiles: [cluster]
    networks: [default, private]
    volumes: ["api:/data", "certificates:/certificates:ro"]
    environment:
      <<: *cluster-settings
      EXPLAIN_DATABASE_URL: postgresql://explain@postgres/explain
      PGPASSWORD: ${CLUSTER_PASSWORD:-}
    depends_on:
      postgres: {condition: service_healthy}
      s3: {condition: service_healthy}
      scheduler: {condition: service_started}

  worker:
    <<: *member
    command: [worker]
    scale: 2
    env_file: [{path: explain.env, required: false}]
    environment: *cluster-settings
    depends_on:
      s3: {condition: service_healthy}
      scheduler: {condition: service_started}

  scheduler:
    <<: *member
    command: [scheduler, --host, scheduler, --certificates-dir, /certificates]
    depends_on: *after-setup

  # Compose cannot require a variable for one profile alone, so this step does.
  setup:
    <<: *member
    restart: "no"
    volumes: ["certificates:/certificates"]
    environment:
      CLUSTER_PASSWORD: ${CLUSTER_PASSWORD:-}
    entrypoint: [sh, -c]
    command: [': "$${CLUSTER_PASSWORD:?set it in .env, as docs/containers.md shows}"; explain certificates /certificates']

  postgres:
    image: postgres:17-alpine
    profiles: [cluster]
    restart: unless-stopped
    networks: [private]
    volumes: ["postgres:/var/lib/postgresql/data"]
    environment:
      POSTGRES_USER: explain
      POSTGRES_PASSWORD: ${CLUSTER_PASSWORD:-}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, explain]
      interval: 5s
      start_period: 60s
    depends_on: *after-setup

  # SeaweedFS opens a gRPC port that takes no password wherever it opens its S3 port. So it has no network at all, and
  # `s3` passes requests to its socket.
  seaweedfs:
    image: chrislusf/seaweedfs:4.18
    profiles: [cluster]
    restart: unless-stopped
    network_mode: none
    volumes: ["s3:/data"]
    command: >-
      server -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false
      -s3 -s3.localSocket=/data/s3.sock -s3.port.iceberg=0
    environment: *store-keys
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 5s
      start_period: 60s
    depends_on: *after-setup

  s3:
    image: alpine/socat:1.8.0.3
    profiles: [cluster]
    init: true
    restart: unless-stopped
    networks: [private]
    volumes: ["s3:/data:ro"]
    command: ["TCP-LISTEN:8333,fork,reuseaddr,nodelay,backlog=128", "UNIX-CONNECT:/data/s3.sock"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 5s
      start_period: 60s
    depends_on:
      seaweedfs: {condition: service_healthy}

networks:
  private:
    internal: true

volumes:
  data:
  api:
  certificates:
  postgres:
  s3:
