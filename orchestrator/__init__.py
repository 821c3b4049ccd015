"""The Django app: the tables, the one way to change them, and the loops and front ends that do."""
