"""What people look up about a skill. Nothing here changes one."""
