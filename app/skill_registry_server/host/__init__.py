"""Runs teams' Python functions as executors. It is a program of its own: the registry runs no such code."""
