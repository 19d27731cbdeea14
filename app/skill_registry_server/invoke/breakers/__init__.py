"""Circuit breakers: when they open, the state that workers share, and what ops can do to them."""
