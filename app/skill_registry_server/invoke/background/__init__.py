"""Calls that outlive their request or their worker, and the jobs that executors run for them."""
