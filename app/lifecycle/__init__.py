"""What people do to skills: a file for each operation."""
