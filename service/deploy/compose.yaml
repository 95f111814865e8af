# The service on PostgreSQL. Settings go in a file .env beside this one: see docs/self-hosting.md.
name: recalletta

services:
  service:
    build:
      context: ../..
      dockerfile: service/deploy/Dockerfile
    env_file:
      - path: .env
        required: false
    environment:
      RECALLETTA_SERVICE_DATABASE: postgresql://recalletta@database/recalletta
      RECALLETTA_SERVICE_HOST: 0.0.0.0
      RECALLETTA_SERVICE_PORT: "4800"
      # Outside the URL, where some characters would need escaping.
      PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    ports:
      - ${PUBLISH:-127.0.0.1:4800}:4800
    networks: [default, storage]
    volumes:
      - service:/data
    depends_on:
      database:
        condition: service_healthy
    restart: unless-stopped
    stop_grace_period: 20s
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  database:
    image: postgres:15
    environment:
      POSTGRES_USER: recalletta
      POSTGRES_DB: recalletta
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    networks: [storage]
    volumes:
      - database:/var/lib/postgresql/data
    shm_size: 256mb
    healthcheck:
      # Over TCP, because the server that sets up a new volume answers only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=recalletta]
      interval: 5s
      retries: 24
    restart: unless-stopped

networks:
  storage:
    internal: true

volumes:
  service:
  database:
