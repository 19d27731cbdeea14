"""The only code that shares a process with a skill. It is started with no token or secret in reach."""
