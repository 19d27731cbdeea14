"""What each worker holds in memory, the follower that keeps it current, and the one permission function."""
