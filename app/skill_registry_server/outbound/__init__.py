"""Outgoing HTTP: the one client, its address policy, signatures, and the chat and embedding endpoints."""
