"""Stored skills and versions: who may see them, their status, and the approvals that they need."""
