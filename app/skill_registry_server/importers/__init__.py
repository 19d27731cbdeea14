"""Turns OpenAPI documents and the tools of MCP servers into manifests."""
