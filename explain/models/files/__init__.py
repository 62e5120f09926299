"""Model files: saving them, checking them and loading them. Only `hints` and `probe` are for the API process."""
