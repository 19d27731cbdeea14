"""The MCP door. Start-up imports only `door` and `asker`; the SDK loads with the first request."""
