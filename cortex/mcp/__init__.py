"""The MCP endpoint: stateless, in the handshake style and in that of 2026-07-28."""
