"""A method computes in stages. The parts of one stage are independent, and the next stage may use their answers.

A method's `stages` is a generator, so it need not know where its parts run. It writes

    sums = yield from run_parts(parts)

and whoever calls `run_stages` runs those parts, and sends their answers back.
"""

import gc
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar, cast

from explain.core.parts import Part

T = TypeVar("T")
U = TypeVar("U")
Key = TypeVar("Key")

# Yields each stage's parts, is sent their answers in the same order, and returns a T.
Stages = Generator[Sequence[Part[object]], list[object], T]


def run_stages(stages: Stages[T], run_stage: Callable[[Sequence[Part[object]]], list[object]]) -> T:
    """Give each stage's parts to `run_stage`, until the stages return their result."""
    try:
        parts = next(stages)
        while True:
            answers = run_stage(parts)
            with _without_garbage_collection():
                parts = stages.send(answers)
    except StopIteration as end:
        return cast(T, end.value)


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """A result may have millions of lists. Python would search them for garbage again and again as they are made."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def run_parts(parts: Sequence[Part[T]]) -> Stages[list[T]]:
    """One stage. Returns the parts' answers, in order."""
    answers = yield parts
    return cast(list[T], answers)


def run_part(part: Part[T]) -> Stages[T]:
    """A stage of one part. Returns its answer."""
    answers = yield from run_parts([part])
    return answers[0]


def run_batches(batches: Sequence[Sequence[Part[T]]]) -> Stages[list[list[T]]]:
    """One stage of several lists of parts, usually one list for each model. Returns a list of answers for each."""
    answers = yield from run_parts([part for batch in batches for part in batch])
    remaining = iter(answers)
    return [list(islice(remaining, len(batch))) for batch in batches]


def run_concurrently(runs: Mapping[Key, Stages[T]]) -> Stages[dict[Key, T]]:
    """Several computations side by side, which keeps the workers busy. Returns their results, in the order of `runs`.

    Each stage holds the next stage of every computation that has not ended.
    """
    results: dict[Key, T] = {}
    answers: dict[Key, list[object] | None] = dict.fromkeys(runs)
    while answers:
        next_stages: dict[Key, Sequence[Part[object]]] = {}
        for key, answer in answers.items():
            try:
                next_stages[key] = next(runs[key]) if answer is None else runs[key].send(answer)
            except StopIteration as end:
                results[key] = end.value
        batches = list(next_stages.values())
        by_batch = (yield from run_batches(batches)) if any(batches) else [[] for _ in batches]
        answers = dict(zip(next_stages, by_batch, strict=True))
    return {key: results[key] for key in runs}


def run_both(first: Stages[T], second: Stages[U]) -> Stages[tuple[T, U]]:
    """Like `run_concurrently`, for two computations whose results differ in type."""
    runs: dict[int, Stages[T | U]] = {0: first, 1: second}
    results = yield from run_concurrently(runs)
    return cast(T, results[0]), cast(U, results[1])
