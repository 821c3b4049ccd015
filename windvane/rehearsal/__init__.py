"""`windvane dags test` and `dag.test()`: one whole run, with its tasks in this very process.

The real scheduler decides what runs. It does so in a child process on a throwaway database, which
keeps Django away from users' code here as everywhere else.
"""
