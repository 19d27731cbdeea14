"""Client and command line for Skill Registry."""
