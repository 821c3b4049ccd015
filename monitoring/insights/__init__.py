"""Why it waits, where the time went, and what broke."""
