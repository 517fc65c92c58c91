"""`cortex connect`: from one person's MCP client configuration to governed use."""
