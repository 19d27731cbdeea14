"""Authentication and authorisation: principals, teams, tokens, sessions, grants, secrets and services."""
