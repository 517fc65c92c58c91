"""Text in, findings out. Nothing here reads the database, and each takes time in step with its text."""
