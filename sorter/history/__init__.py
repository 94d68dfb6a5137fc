"""Records, search and reports."""
