"""What people do to skills: a folder for each stage, a file for each operation, and here what they share."""
