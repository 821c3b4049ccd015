"""Rules that watch the journal, and the notices that they send."""
