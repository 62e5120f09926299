"""One reader a format. Each takes the bytes, the overrides and the limits, and gives the table and its report."""
