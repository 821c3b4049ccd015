"""Finding DAG files, noticing edits and parsing each file in a child process. None of it needs Django."""
