"""Fast, exact explanations of tabular machine-learning models."""
