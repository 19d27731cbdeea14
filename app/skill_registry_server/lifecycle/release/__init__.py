"""Publishing a version, taking it back, and who would notice."""
