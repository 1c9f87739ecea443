"""The guard as a reverse proxy: it enforces grants in front of an API or MCP server and holds its key."""
