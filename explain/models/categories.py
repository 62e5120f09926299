"""The categorical features of XGBoost and LightGBM models."""

from typing import Any

from explain.models.steps import library


def booster_categories(final: Any) -> dict[int, list[Any] | None]:
    """By position, each categorical feature's levels; None for one that takes bare codes."""
    if library(final) == "xgboost":
        return _xgboost(final.get_booster())
    if library(final) == "lightgbm":
        return _lightgbm(final.booster_)
    names = list(getattr(final, "feature_names_in_", []))
    return {names.index(name): list(levels) for name, levels in final.levels.items()}


def _xgboost(booster: Any) -> dict[int, list[Any] | None]:
    positions = [position for position, kind in enumerate(booster.feature_types or []) if kind == "c"]
    stored = booster.get_categories(export_to_arrow=True).to_arrow() if positions else []
    return {at: stored[at][1].to_pylist() if stored and stored[at][1] is not None else None for at in positions}


def _lightgbm(booster: Any) -> dict[int, list[Any] | None]:
    positions = sorted(booster.params.get("categorical_column") or booster.params.get("categorical_feature") or [])
    return dict.fromkeys(positions) | dict(zip(positions, booster.pandas_categorical or [], strict=False))
