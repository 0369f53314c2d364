# Put POSTGRES_PASSWORD, ZENITH_ENCRYPTION_KEY and ZENITH_ADMIN_KEY in a file named .env first.
# `openssl rand -hex 32` makes a good value for each.
services:
  bus:
    build: .
    env_file: .env
    environment:
      DATABASE_URL: postgres://postgres:${POSTGRES_PASSWORD:?}@postgres/postgres
      ZENITH_PUBLIC_URL: ${ZENITH_PUBLIC_URL:-http://127.0.0.1:7400}
    ports: ["127.0.0.1:7400:7400"]
    # Longer than any send, so that a stop parks nothing.
    stop_grace_period: 2m
    restart: unless-stopped
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    image: postgres:17
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: ["CMD", "pg_isready", "-h", "127.0.0.1", "-U", "postgres"]
      interval: 5s
    restart: unless-stopped

volumes:
  postgres:
