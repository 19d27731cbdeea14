"""Calling a skill: the pipeline behind every adapter, and the executors that it dispatches to."""
