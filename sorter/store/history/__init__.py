"""The collection: every item the line saw, and every indexed picture, in one SQLite file."""
