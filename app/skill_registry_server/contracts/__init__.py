"""The contract diff: what changed between two manifests, and the version bump that it needs."""
