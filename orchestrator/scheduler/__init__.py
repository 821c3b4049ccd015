"""Creates runs, decides what may start, hands it to the executor, and acts on missed deadlines."""
