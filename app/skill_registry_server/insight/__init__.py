"""Reports on recorded traffic: calls, traces, statistics, replay, idle and missing skills, and mining."""
