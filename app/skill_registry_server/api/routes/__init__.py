"""The REST routes. Each module has a `router`, which the application discovers, or adds to `fast_router`."""
