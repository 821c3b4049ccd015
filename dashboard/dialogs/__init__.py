"""What users do from the pages. A view parses a form, calls an action, and says what came of it."""
