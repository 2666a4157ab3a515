# One machine, for trying things out: nothing is replicated, and every port is on loopback.
name: regulars

services:
  kafka:
    image: apache/kafka:3.8.1
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      # Containers connect to kafka:9094, and the host to 127.0.0.1:9092.
      KAFKA_LISTENERS: HOST://:9092,CONTROLLER://:9093,CONTAINERS://:9094
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,CONTAINERS://kafka:9094
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,CONTROLLER:PLAINTEXT,CONTAINERS:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      # Groups and transactions require three brokers by default.
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:9094", --list]
      interval: 15s
      timeout: 15s
      start_period: 60s
    restart: unless-stopped

  regulars:
    build:
      context: ../..
      dockerfile: deploy/docker/Dockerfile
    ports: ["127.0.0.1:9464:9464"]
    environment:
      REGULARS_BROKERS: kafka:9094
      REGULARS_TOPICS: visits
      REGULARS_APP_ID: regulars
      # Inherited from your shell. Without it, the page and the API return 403.
      REGULARS_API_TOKEN:
    volumes: ["state:/var/lib/regulars"]
    read_only: true
    cap_drop: [ALL]
    stop_grace_period: 60s
    depends_on:
      kafka: { condition: service_healthy }
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ../prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      # Anonymous read-only access, with login disabled.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/regulars.json
    volumes:
      - ../grafana/datasource.yaml:/etc/grafana/provisioning/datasources/regulars.yaml:ro
      - ../grafana/provider.yaml:/etc/grafana/provisioning/dashboards/regulars.yaml:ro
      - ../grafana/dashboard.json:/etc/grafana/dashboards/regulars.json:ro
    restart: unless-stopped

volumes:
  kafka:
  state:
  prometheus:
