"""Pure decisions. Nothing here reads a clock, a setting or a database, and each refusal says why."""
