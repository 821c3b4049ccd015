from windvane.sdk.state import IntermediateTIState, JobState, State, TaskInstanceState, TerminalTIState
from windvane.states import RunState as DagRunState

__all__ = ["DagRunState", "IntermediateTIState", "JobState", "State", "TaskInstanceState", "TerminalTIState"]
