"""The answers to what users' code asks. A parser child or a trigger asks without a launch."""

from orchestrator.actions.calls import (
    about_assets,
    about_runs,
    about_secrets,
    about_state,
    about_xcoms,
    steering,
)
from orchestrator.actions.calls.answering import answer

__all__ = ["about_assets", "about_runs", "about_secrets", "about_state", "about_xcoms", "answer", "steering"]
