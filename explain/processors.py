"""Common kinds of processor, for kernels that are compiled on one machine and run on others, as in a container's image.

Numba otherwise compiles for the exact processor that it runs on, and a cached kernel suits no other.
"""

import os
from collections.abc import Mapping
from typing import NamedTuple

from llvmlite.binding import get_host_cpu_features
from numba.core import config

VARIABLE = "EXPLAIN_COMMON_KERNELS"
"""If this environment variable is set, kernels are those of the best common processor."""

_AVX2 = "avx avx2 bmi bmi2 cx16 f16c fma lzcnt movbe popcnt sahf sse3 sse4.1 sse4.2 ssse3 xsave"
_AVX512 = "avx512bitalg avx512bw avx512cd avx512dq avx512f avx512vbmi avx512vbmi2 avx512vl avx512vpopcntdq"


class Processor(NamedTuple):
    name: str
    """LLVM's name for it."""
    features: list[str]
    """The sets of instructions that its kernels may use."""

    @property
    def variables(self) -> dict[str, str]:
        """The environment in which Numba compiles for it."""
        flags = ",".join(f"+{feature}" for feature in self.features)
        return {"NUMBA_CPU_NAME": self.name, "NUMBA_CPU_FEATURES": flags}


# Fastest first.
_PROCESSORS = [
    Processor("x86-64-v4", f"{_AVX2} {_AVX512}".split()),  # Intel from Ice Lake, and AMD from Zen 4
    Processor("x86-64-v3", _AVX2.split()),  # Intel from Haswell, and every Zen
    Processor("generic", []),
]


def common_processors(host_features: Mapping[str, bool]) -> list[Processor]:
    """Those of the host's architecture, whether or not it can run their kernels."""
    return [processor for processor in _PROCESSORS if host_features.keys() >= set(processor.features)]


def best_processor(host_features: Mapping[str, bool]) -> Processor:
    return next(processor for processor in _PROCESSORS if all(map(host_features.get, processor.features)))


def choose_processor() -> None:
    """Tell Numba the best common processor, if `VARIABLE` asks for that and the user has named none."""
    if os.environ.get(VARIABLE) and "NUMBA_CPU_NAME" not in os.environ:
        os.environ.update(best_processor(get_host_cpu_features()).variables)
        config.reload_config()
