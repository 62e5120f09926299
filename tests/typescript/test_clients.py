"""TypeScript clients, generated from a real server's OpenAPI document, are type-checked and run against it."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
import xgboost
from sklearn.tree import DecisionTreeClassifier

from explain.models.files.save import dump_model
from tests.docs.pages import tokens_of
from tests.service.server import ROOT

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
PAGE = ROOT / "docs/typescript.md"
PROGRAMS = {path.stem: path.read_text() for path in HERE.glob("with-*.ts")} | {
    f"docs-line-{token.map[0] + 1}": token.content for token in tokens_of(PAGE.read_text()) if token.info == "ts"
}
# A cast, `any`, a non-null assertion, or a comment that turns checks off.
ESCAPE = re.compile(r"\bas\b|\bany\b|[\w)\]]!(?!=)|@ts-ignore|@ts-nocheck")

TYPED_EXAMPLES = """
import type {{ Job, JobRequestInput }} from "./client/index.js";
import type {{ components }} from "./schema.js";

export const requests = {requests} satisfies JobRequestInput[] satisfies components["schemas"]["JobRequestInput"][];
export const jobs = {jobs} satisfies Job[] satisfies components["schemas"]["Job"][];
export const repeated: JobRequestInput["analysis"][] = jobs.map((job: Job) => job.analysis);
"""


def run(folder, *command):
    ended = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert ended.returncode == 0, (ended.stdout + ended.stderr)[:5000]


def write_models(folder):
    tree = DecisionTreeClassifier(random_state=0).fit([[0, 5], [1, 5], [2, 5], [3, 5]], [0, 0, 1, 1])
    (folder / "tree.skops").write_bytes(dump_model(tree))
    shops = pd.DataFrame({"shop": pd.Categorical(["a", "b"] * 10), "size": range(20)})
    booster = xgboost.XGBRegressor(n_estimators=2, enable_categorical=True, n_jobs=1).fit(shops, shops["size"])
    booster.save_model(folder / "booster.json")


def typed_examples(server, document):
    """Every method's example and the job that came of it, as values that must fit the types of both clients."""
    examples = document["paths"]["/v1/jobs"]["post"]["requestBody"]["content"]["application/json"]["examples"]
    requests = [example["value"] for example in examples.values()]
    jobs = [server.http.post("/v1/jobs", json=body, headers={"Prefer": "wait=60"}).json() for body in requests]
    assert {job["status"] for job in jobs} == {"succeeded"}
    return TYPED_EXAMPLES.format(requests=json.dumps(requests), jobs=json.dumps(jobs))


@pytest.fixture(scope="module")
def project(server, demo_dir, tmp_path_factory):
    """A folder in which both clients were generated with their default options, and every program compiled."""
    if not shutil.which("npm"):
        pytest.skip("needs Node.js 20.19 or later, and npm")
    folder = tmp_path_factory.mktemp("typescript")
    shutil.copytree(HERE, folder, dirs_exist_ok=True)
    shutil.copytree(demo_dir, folder, dirs_exist_ok=True)
    write_models(folder)
    document = server.http.get("/openapi.json").json()
    (folder / "openapi.json").write_text(json.dumps(document))
    (folder / "examples.ts").write_text(typed_examples(server, document))
    for name, code in PROGRAMS.items():
        (folder / f"{name}.ts").write_text(code.replace("http://127.0.0.1:8000", server.url))

    run(folder, "npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline")
    run(folder, "node_modules/.bin/openapi-ts", "--input", "./openapi.json", "--output", "client")
    run(folder, "node_modules/.bin/openapi-typescript", "openapi.json", "--output", "schema.ts")
    run(folder, "node_modules/.bin/tsc")
    return folder


@pytest.mark.parametrize("name", sorted(PROGRAMS))
def test_a_program_type_checks_with_no_cast_and_runs(project, server, name):
    assert not ESCAPE.findall(PROGRAMS[name])
    run(project, "node", f"built/{name}.js", server.url)
