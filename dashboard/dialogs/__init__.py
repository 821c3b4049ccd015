"""What users do from the pages. Each view parses a form, calls `orchestrator.actions`, and says what came of it."""
