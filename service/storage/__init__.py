"""All SQL, and files by content hash."""
