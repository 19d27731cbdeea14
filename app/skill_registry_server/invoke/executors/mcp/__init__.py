"""The `mcp` executor, and the client of MCP servers that it, imports and drift checks share."""
