"""What every folder uses: errors, settings, JSON, the clock, and reading documents."""
