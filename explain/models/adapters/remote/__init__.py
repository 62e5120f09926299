"""Models that are served elsewhere, and called over HTTP."""
