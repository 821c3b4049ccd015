"""The Execution API, which only supervisors speak to. windvane.protocol describes it."""
