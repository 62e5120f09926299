"""The Python and shell examples of README.md and docs/ run as they are written.

Each page runs from top to bottom in a folder of its own, and its blocks share their variables. The folder holds the
demo's files, unless the page runs `explain demo` itself. A real `explain serve --demo` stands in for port 8000.

These are left out:

- a block that follows a comment `<!-- not run: the reason -->`;
- a block that names any other address;
- a shell command that does not start with one of `PROGRAMS`: so `make`, `pip`, `docker` and `explain serve`;
- a command that gives a setting, such as EXPLAIN_DATA_DIR;
- a synopsis, which has a flag in square brackets.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from service.cli.methods import method_summaries
from tests.docs.pages import PAGES, anchors_in, commands_in, examples_in, links_in, name_of
from tests.service.server import environment

PROGRAMS = [
    *("curl", "jq", "cat", "cd", "echo", "head", "mkdir", "until", "while", "for"),
    *(f"explain {command}" for command in [*method_summaries(), "demo", "convert", "key", "runtimes list"]),
]
RUNNABLE = re.compile(rf"\s*((export )?\w+=(\$\(|[^\s$]*\s+))*(({'|'.join(PROGRAMS)})\s|$)")
LEFT_OUT = re.compile(r"EXPLAIN_\w+=|\[--")
LOCAL = re.compile(r"(http://)?(127\.0\.0\.1|localhost):8000")
ADDRESS = re.compile(r"\w://|localhost:|\d+\.\d+\.\d+\.\d+:")


def runnable(text):
    for example in examples_in(text):
        code = example.code
        if example.language == "shell":
            commands = (re.sub(r"(?m)(^|\s)# .*", "", one).replace(".venv/bin/", "") for one in commands_in(code))
            code = "".join(one for one in commands if RUNNABLE.match(one) and not LEFT_OUT.search(one))
        if code.strip() and not ADDRESS.search(LOCAL.sub("", example.code)):
            yield example._replace(code=code)


@pytest.fixture
def follow(server, demo_dir, tmp_path, monkeypatch):
    """A function that runs a page's examples."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EXPLAIN_URL", server.url)
    only_here = f'noproxy "*"\nconnect-to "::{server.url.removeprefix("http://")}"'
    (tmp_path / ".curlrc").write_text(f"silent\nshow-error\nfail-with-body\n{only_here}\n")

    def follow(text, name="page"):
        examples = list(runnable(text))
        names = {}
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        variables = environment() | {"PATH": path, "CURL_HOME": str(tmp_path), "PWD": str(tmp_path)}
        if not any("explain demo" in example.code for example in examples):
            shutil.copytree(demo_dir, tmp_path, dirs_exist_ok=True)
        for language, code, line in examples:
            code = LOCAL.sub(server.url, code)
            if language == "python":
                exec(compile("\n" * line + code, name, "exec"), names)
            else:
                variables = _run_shell(code, variables, tmp_path / ".variables")

    return follow


def _run_shell(code, variables, record):
    """Returns the variables that it leaves."""
    for program in ("curl", "jq"):
        if program in code and not shutil.which(program):
            pytest.skip(f"needs {program}")
    command = ["bash", "-aeuo", "pipefail", "-c", f"{code}\nenv -0 > '{record}'"]
    ended = subprocess.run(command, cwd=variables["PWD"], env=variables, capture_output=True, text=True, check=False)
    assert ended.returncode == 0, f"{code}\n{ended.stdout[-2000:]}\n{ended.stderr}"
    assert "urn:explain:problem" not in ended.stdout, f"A job failed: {code}\n{ended.stdout[-2000:]}"
    return dict(entry.split("=", 1) for entry in record.read_text().split("\0") if entry)


def with_marks(page):
    """These pages run many commands, or draw a report as the README does."""
    is_slow = page.name in ("command-line.md", "report.md")
    return pytest.param(page, marks=[pytest.mark.slow] if is_slow else [], id=name_of(page))


@pytest.mark.parametrize("page", [with_marks(page) for page in PAGES if any(runnable(page.read_text()))])
def test_a_page_s_examples_run(follow, page):
    follow(page.read_text(), str(page))


@pytest.mark.parametrize(
    "text",
    [
        "```python\nassert 1 == 2, 'error: 404'\n```",
        "```sh\nmake run  # left out\nID=$(curl localhost:8000/v1/models/absent | cat)\n```",
        "```sh\nID=absent\n```\n```sh\ncurl \\\n  localhost:8000/v1/models/$ID\n```",
    ],
)
def test_a_broken_example_is_noticed(follow, text):
    with pytest.raises(AssertionError, match="error: 404"):
        follow(text)


def test_what_cannot_run_here_is_left_out():
    blocks = ["make run\nA=1 explain serve --demo\nexplain ale m d [--json]", "curl https://example.org"]
    text = "".join(f"```sh\n{block}\n```\n" for block in blocks) + "<!-- not run: why -->\n```python\n1\n```"
    assert not list(runnable(text))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_a_page_s_links_lead_somewhere(page):
    def leads_somewhere(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors_in(target.read_text()))

    assert [link for link in links_in(page.read_text()) if "://" not in link and not leads_somewhere(link)] == []
