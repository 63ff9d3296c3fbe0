"""The services of a compose file, on the tests' own Docker engine."""

import json

from harness.process import run


class Project:
    def __init__(self, engine, file):
        self.engine, self.file = engine, file

    def __call__(self, *arguments, stdin=""):
        return self.engine.compose(self.file, *arguments, stdin=stdin)

    def up(self):
        self("up", "--wait", "--pull=never")

    def inside(self, service, script, stdin=""):
        """Runs a script in one more container of the service's image."""
        return self("run", "--rm", "--no-deps", "-T", service, "bash", "-ec", script, stdin=stdin)

    def execute(self, service, *command, stdin=""):
        """Runs a command in the service's own container."""
        return self("exec", "-T", service, *command, stdin=stdin)

    def outside(self, *arguments, stdin=""):
        return run([*self.engine.enter, "kcat", "-q", "-t", "events", *arguments], stdin)

    def exit_statuses(self):
        """Of the containers that run Klamm's image, by service."""
        listed = map(json.loads, self("ps", "--all", "--format=json").splitlines())
        return {it["Service"]: it["ExitCode"] for it in listed if it["Image"] == "klamm"}
