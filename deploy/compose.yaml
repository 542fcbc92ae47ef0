# docker compose up [--scale worker=3], then open http://127.0.0.1:3000
name: driftwake

x-driftwake: &driftwake
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment:
    DRIFTWAKE_KAFKA: kafka:19092
    DRIFTWAKE_TOPIC: ${TOPIC:-events}
  init: true
  cap_drop: [ALL]

services:
  kafka:
    image: apache/kafka:4.4.0
    # Any KAFKA_ variable disables the image's default configuration, so this list is complete.
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:${KAFKA_PORT:-9092},INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # The scenario repeats indefinitely, so each partition retains only 1 GiB.
      KAFKA_LOG_RETENTION_BYTES: 1073741824
      KAFKA_LOG_SEGMENT_BYTES: 134217728
    ports: ["127.0.0.1:${KAFKA_PORT:-9092}:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/19092"]
      interval: 2s
      retries: 90
    restart: unless-stopped

  feeds:
    <<: *driftwake
    command: [produce, /scenario.toml, --partitions, "6"]
    volumes: ["${SCENARIO:-./scenario.toml}:/scenario.toml:ro"]
    depends_on:
      kafka: { condition: service_healthy }
    restart: on-failure

  worker:
    <<: *driftwake
    command: [worker]
    volumes: ["kernels:/var/cache/driftwake"]
    # The `feeds` service creates the topic. A worker that starts before it exists exits and is restarted.
    depends_on: [feeds]
    restart: unless-stopped
    stop_grace_period: 30s

  prometheus:
    image: prom/prometheus:v3.13.3
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../processors/driftwake/monitoring/rules.yml:/etc/prometheus/rules.yml:ro
      - prometheus:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:13.4.1
    # Anonymous read-only access from this host; no account is created.
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/driftwake/dashboards/drift.json
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/driftwake.yml:ro
      - ./grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/driftwake.yml:ro
      - ../processors/driftwake/monitoring/dashboards:/etc/driftwake/dashboards:ro
    depends_on: [prometheus]
    restart: unless-stopped

volumes:
  kafka:
  kernels:
  prometheus:
