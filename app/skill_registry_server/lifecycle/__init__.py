"""A skill's lifecycle, from registration to retirement: a folder for each stage, a file for each operation."""
