"""The commands that need the server's code. The command line finds these modules through an entry point."""
