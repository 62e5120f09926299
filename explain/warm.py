"""Compile every Numba kernel, or load it from the cache, so that no job waits for that: `python -m explain.warm`.

With `EXPLAIN_COMMON_KERNELS` set, that command compiles them for every common processor.
"""

import os
import pickle
import subprocess
import sys
from importlib import import_module

from llvmlite.binding import get_host_cpu_features

from explain import processors
from explain.compiled import KERNELS
from explain.engines import selection
from explain.methods.counterfactual import warm as counterfactual
from explain.methods.weak_spots import warm as weak_spots
from explain.whitebox import tree


def warm_up() -> None:
    selection.warm_up()
    tree.warm_up()
    counterfactual.warm_up()
    weak_spots.warm_up()


def compile_for_common_processors() -> None:
    """This machine may not be able to run their kernels. So it compiles the signatures that `warm_up` has called."""
    signatures = {(kernel.__module__, kernel.__name__): kernel.signatures for kernel in KERNELS}
    command = [sys.executable, "-c", "from explain.warm import compile_from_input; compile_from_input()"]
    for processor in processors.common_processors(get_host_cpu_features()):
        subprocess.run(command, input=pickle.dumps(signatures), env=os.environ | processor.variables, check=True)


def compile_from_input() -> None:
    for (module, name), signatures in pickle.load(sys.stdin.buffer).items():
        for signature in signatures:
            getattr(import_module(module), name).compile(signature)


if __name__ == "__main__":
    warm_up()
    if os.environ.get(processors.VARIABLE):
        compile_for_common_processors()
