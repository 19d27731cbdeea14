"""The contract diff: what changed between two manifests, and the version step that it needs."""
