"""The three ways to run a method: over REST, in the library and by the command."""

import json
import subprocess
import sys
from pathlib import Path

from pydantic import TypeAdapter

from explain import Explainer
from explain.methods import AnyMethod
from explain.models.files.save import dump_model
from tests.service.server import environment


class Interfaces:
    """One subject, uploaded to the server and saved for the command."""

    def __init__(self, subject, server):
        self.subject = subject
        self.server = server
        self.table = subject.table
        self.model_file = server.folder / "model.skops"
        self.table_file = server.folder / "table.csv"
        self.model_file.write_bytes(dump_model(subject.model if subject.uploaded is None else subject.uploaded))
        self.table.to_csv(self.table_file, index=False)
        self.stored_model = server.upload_model(self.model_file)
        self.dataset = server.upload_dataset(self.table_file)

    def rest(self, analysis):
        """From sending the job to having parsed its result, with the model already in the workers."""
        return self.server.run(analysis, self.stored_model, self.dataset, target="target")

    def library(self, analysis):
        """With a new Explainer, so that binding and the engine's check are counted."""
        method = TypeAdapter(AnyMethod).validate_python(analysis)
        return Explainer(self.subject.model, self.table, target="target").run(method)

    def command(self, analysis):
        """A new process, which imports everything and reads both files."""
        arguments = [Path(sys.executable).with_name("explain"), analysis["method"].replace("_", "-")]
        arguments += [self.model_file, self.table_file, "--target", "target", "--json"]
        for name, value in analysis.items():
            if name != "method":
                arguments += [f"--{name.replace('_', '-')}", value if isinstance(value, str) else json.dumps(value)]
        return json.loads(subprocess.check_output(arguments, env=environment()))
