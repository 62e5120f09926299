"""Files and DataFrames, read into one table type."""
