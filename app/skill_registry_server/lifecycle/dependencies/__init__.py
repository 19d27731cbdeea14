"""What skills need of each other."""
