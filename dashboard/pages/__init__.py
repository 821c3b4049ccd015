"""One module for each page: its view, and the fragments that keep it live."""
