"""Supervising launches: claim one, run it in a fresh process, and report how it goes."""
