"""What monitoring keeps: all of it derived from the journal, but for the rules that users write."""

from monitoring.models.failures import FailedTry, FailureTally
from monitoring.models.metrics import StatsdPoll, Tally
from monitoring.models.shifts import SchedulerShift
from monitoring.models.watch import Bookmark, Lease

__all__ = ["Bookmark", "FailedTry", "FailureTally", "Lease", "SchedulerShift", "StatsdPoll", "Tally"]
