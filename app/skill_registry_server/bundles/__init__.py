"""A skill as a folder of files: reading one into a manifest, and writing one back."""
