"""Runs teams' Python functions as executors. It is a separate program: the registry runs no such code."""
