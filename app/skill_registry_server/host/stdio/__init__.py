"""Serves MCP servers that speak only stdio over streamable HTTP, with a process for each caller."""
