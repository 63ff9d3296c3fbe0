"""The numbered steps of a section of the manual, run as they are written."""

import subprocess

from support.manual import attempt, read_page, section, serve, take


def alerts_with_runbooks():
    _title, *alerts = read_page("alerts.md").headings
    return alerts


class Runbook:
    """Step 0 is the section's block that is in no numbered step."""

    def __init__(self, heading, page="alerts.md", directory=".", **variables):
        self.variables = variables
        self._directory = directory
        self._blocks = [block for block in section(page, heading) if block.language == "sh"]

    def script(self, number):
        (block,) = (block for block in self._blocks if block.step == number)
        return take(block)

    def serve(self, number, process):
        """Starts the step's server as `process`."""
        serve(process, self.script(number), self._directory, self.variables)

    def run(self, number, stdin="", **variables):
        """Runs the step's command. The result's `stdout` has all that it printed."""
        variables = self.variables | variables
        return attempt(self.script(number), self._directory, variables, stdin, subprocess.STDOUT)

    def step(self, number, stdin="", **variables):
        """What the step prints, even if it fails."""
        return self.run(number, stdin, **variables).stdout

    def follow(self, number, stdin="", **variables):
        """What the step prints. It must succeed."""
        done = self.run(number, stdin, **variables)
        assert done.returncode == 0, done.stdout
        return done.stdout
