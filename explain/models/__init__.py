"""Model files, what a model expects, and how a table is bound to it."""
