"""Read-only operations: browsing skills, their history and files, and explaining an agent's access."""
