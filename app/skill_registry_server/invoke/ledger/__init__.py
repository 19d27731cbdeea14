"""What a call reserves in the database before it is sent: its key, rate limit, approval and record."""
