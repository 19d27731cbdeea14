"""What the REST, MCP and console adapters share: reading requests, and problem responses."""
