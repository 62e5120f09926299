"""Readable learners. Only `estimators` imports scikit-learn, and only `grow` imports Numba."""
