"""Instruction skills as folders to download, and links to them."""
