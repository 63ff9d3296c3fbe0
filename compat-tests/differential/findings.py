"""Accounts for each difference between two brokers' replies."""

import re
from dataclasses import dataclass, field

ABSENT = "<absent>"


@dataclass
class Findings:
    # Each complaint, and the versions that it holds for.
    complaints: dict = field(default_factory=dict)
    # Each (API, version) that was compared.
    covered: set = field(default_factory=set)
    # (difference, scenario, step) for each difference that is declared, and each that occurred.
    declared: set = field(default_factory=set)
    occurred: set = field(default_factory=set)

    def complain(self, text, version=None):
        self.complaints.setdefault(text, []).extend([] if version is None else [version])

    def compare(self, scenario, version, ours, theirs):
        for label in theirs.steps.keys() ^ ours.steps.keys():
            self.complain(f"{scenario.name}: only one broker got to {label!r}", version)
        for label, step in ours.steps.items():
            if label not in theirs.steps:
                continue
            self.covered.add((step.api, step.version))
            allowed = {(it, scenario.name, "any step"): at for it, at in scenario.differs.items()}
            allowed |= {(it, scenario.name, label): at for it, at in step.differs.items()}
            self.declared |= allowed.keys()
            lines = []
            for path, values in _differences(step.reply, theirs.steps[label].reply):
                excuses = {each for each, pattern in allowed.items() if re.search(pattern, path)}
                self.occurred |= excuses
                if not excuses:
                    lines.append("    {}: Klamm {!r}, Kafka {!r}".format(path, *values))
            if lines:
                text = "\n".join(lines).replace(ours.prefix, "~")
                self.complain(f"{scenario.name}, {label}:\n{text}", version)

    def report(self):
        """Every complaint, or nothing."""
        for name, scenario, label in sorted(self.declared - self.occurred):
            self.complain(f"{scenario}, {label}: {name} no longer occurs")
        lines = (f"{versions or ''} {text}" for text, versions in self.complaints.items())
        return "\n".join(lines)


def _differences(ours, theirs):
    for path in sorted(ours.keys() | theirs.keys()):
        values = ours.get(path, ABSENT), theirs.get(path, ABSENT)
        if values[0] != values[1]:
            yield path, values


def check_completeness(findings, advertised, document):
    """Holds a whole run against what Klamm advertises, and against docs/compatibility.md."""
    for api, versions in advertised.items():
        for version in versions:
            if (api, version) not in findings.covered:
                findings.complain(f"no scenario covers {api}", version)

    sections = dict(section.split("\n", 1) for section in document.split("\n## "))
    differences, table = sections["Differences in replies"], sections["APIs and versions"]
    listed = set(re.findall(r"^\| `([a-z-]+)` \|", differences, re.MULTILINE))
    for name in sorted(listed ^ {name for name, *_ in findings.declared}):
        findings.complain(f"{name} must be both in compatibility.md and in a scenario")
    tabled = set(re.findall(r"(?<=[|,] )(\w+) (\d+)(?:-(\d+))?(?=,| \|)", table))
    served = {(api, str(v[0]), str(v[-1]) if v[1:] else "") for api, v in advertised.items()}
    for row in sorted(served ^ tabled, key=str):
        findings.complain(f"compatibility.md and ApiVersions disagree on {row}")
