# NEO4J_PASSWORD=... docker compose up --detach --wait
services:
  neo4j:
    image: neo4j:2026.10.2-community
    ports:
      - "127.0.0.1:${NEO4J_PORT:-7687}:7687"
      - "127.0.0.1:7474:7474"
    environment:
      NEO4J_AUTH: "neo4j/${NEO4J_PASSWORD:?set NEO4J_PASSWORD to 8 or more characters}"
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_client_allow__telemetry: "false"
      NEO4J_dbms_security_allow__csv__import__from__file__urls: "false"
      NEO4J_internal_dbms_cypher__ip__blocklist: "0.0.0.0/0,::/0"
    volumes:
      - graph:/data
    healthcheck:
      test: ["CMD", "wget", "--quiet", "--spider", "localhost:7474"]
      interval: 5s
      retries: 24

volumes:
  graph:
