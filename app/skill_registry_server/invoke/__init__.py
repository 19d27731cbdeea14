"""The call pipeline that every door uses."""
