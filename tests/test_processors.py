"""A container's kernels are compiled on one machine, and must load and be right on another."""

import os
import subprocess
import sys

import pytest
from llvmlite.binding import get_host_cpu_features

from explain.processors import best_processor, common_processors

AVX2 = "avx avx2 bmi bmi2 cx16 f16c fma lzcnt movbe popcnt sahf sse3 sse4.1 sse4.2 ssse3 xsave"
SKYLAKE = f"{AVX2} avx512bw avx512cd avx512dq avx512f avx512vl"
ICE_LAKE = f"{SKYLAKE} avx512bitalg avx512vbmi avx512vbmi2 avx512vpopcntdq"


def x86_with(features):
    return dict.fromkeys(ICE_LAKE.split(), False) | dict.fromkeys(features.split(), True)


@pytest.mark.parametrize(
    ("features", "name"),
    [(ICE_LAKE, "x86-64-v4"), (SKYLAKE, "x86-64-v3"), (AVX2, "x86-64-v3"), ("avx sse4.2 popcnt", "generic")],
)
def test_a_host_runs_only_kernels_whose_instructions_it_has_but_builds_all(features, name):
    assert best_processor(x86_with(features)).name == name
    assert len(common_processors(x86_with(features))) == 3


def test_another_architecture_gets_the_generic_kernels():
    arm = {"neon": True, "crc": True}
    assert [processor.name for processor in common_processors(arm)] == [best_processor(arm).name] == ["generic"]


USE_KERNELS = """
import numba, numpy as np
from sklearn.ensemble import GradientBoostingRegressor
from explain import Explainer, PartialDependence
from explain.compiled import KERNELS
from explain.warm import warm_up

warm_up()
rows = np.random.default_rng(0).normal(size=(300, 3))
model = GradientBoostingRegressor(n_estimators=10).fit(rows, rows[:, 0] * rows[:, 1])
result = Explainer(model, rows).run(PartialDependence(grid={"0": [0.5]})).models[0]
rows[:, 0] = 0.5
assert result.engine == "trees"
np.testing.assert_allclose(result.effects[0].average["prediction"], model.predict(rows).mean())
print(numba.config.CPU_NAME, sum(len(kernel.stats.cache_misses) for kernel in KERNELS))
"""


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_kernels_that_an_old_processor_built_load_on_newer_ones(tmp_path):
    image = os.environ | {"EXPLAIN_COMMON_KERNELS": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    host = get_host_cpu_features()
    *_, oldest = common_processors(host)
    subprocess.run([sys.executable, "-m", "explain.warm"], env=image | oldest.variables, check=True)

    def name_and_compilations(environment):
        return subprocess.check_output([sys.executable, "-c", USE_KERNELS], env=environment, text=True).split()

    assert name_and_compilations(image) == [best_processor(host).name, "0"]
    for processor in common_processors(host):
        if all(host[feature] for feature in processor.features):
            assert name_and_compilations(image | processor.variables) == [processor.name, "0"]
