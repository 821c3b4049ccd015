from windvane.sdk.missing import ExceptionRetryPolicy, RetryAction, RetryDecision, RetryPolicy, RetryRule

__all__ = ["ExceptionRetryPolicy", "RetryAction", "RetryDecision", "RetryPolicy", "RetryRule"]
