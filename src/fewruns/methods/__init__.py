"""Which points to run next."""
