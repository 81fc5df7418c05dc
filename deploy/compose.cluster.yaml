# Opens PostgreSQL and Redis to the workers of other hosts, on a private network.
services:
  postgres:
    ports: ["${PRIVATE_ADDRESS:?set it to this host's address on the private network}:5432:5432"]
  redis:
    ports: ["${PRIVATE_ADDRESS}:6379:6379"]
