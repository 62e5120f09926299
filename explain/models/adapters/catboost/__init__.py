"""CatBoost: its estimators, its files, the hashes of its levels, and its trees."""
