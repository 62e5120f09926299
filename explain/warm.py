"""Compile or load every kernel, so that no job waits for Numba."""

from explain.engines import choice
from explain.whitebox import tree


def warm_up() -> None:
    choice.warm_up()
    tree.warm_up()


if __name__ == "__main__":
    warm_up()
