"""Comparing published MCP skills with the tools that their servers offer now."""
