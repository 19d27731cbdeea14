"""The manifest: its model, and how one is parsed, linted, hashed and stored. No I/O.

A new field goes in `model.py`, with its `traits`. A new executor type's model goes in `executors/`.
"""
