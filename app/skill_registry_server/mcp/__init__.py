"""The MCP adapter. Start-up imports only `adapter` and `context`; the SDK loads with the first request."""
