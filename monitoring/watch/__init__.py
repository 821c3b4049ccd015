"""Follows the journal for counters, failure groups and alerts.

Every scheduler and API server stands by, and one of them holds the lease. So the loss of either kind
is still noticed and reported.
"""
