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
    # (scenario, step, path) wherever Kafka 3.9 differs from Klamm in a version that Kafka 4 has.
    changed_by_kafka_4: set = field(default_factory=set)

    def complain(self, text, version=None):
        self.complaints.setdefault(text, []).extend([] if version is None else [version])

    def add_failures(self, failures, version):
        for failure in failures:
            self.complain(failure, version)

    def note_what_kafka_4_changed(self, scenario, version, ours, theirs):
        """Klamm may answer as Kafka 4 does, unless it then refuses what Kafka 3.9 takes."""
        for label in ours.steps.keys() & theirs.steps.keys():
            step = ours.steps[label]
            allowed = [*scenario.differs.values(), *step.differs.values()]
            for path, values in _differences(step.reply, theirs.steps[label].reply):
                self.changed_by_kafka_4.add(_place(scenario, label, path, ours))
                is_refusal = path.endswith("error_code") and values[1] == 0 and values[0] != ABSENT
                if is_refusal and not any(re.search(pattern, path) for pattern in allowed):
                    text = (
                        f"{scenario.name}, {label}: {path} is {values[0]}, and Kafka 3.9 takes it"
                    )
                    self.complain(text.replace(ours.prefix, "~"), version)

    def compare(self, scenario, version, ours, theirs, is_old=False):
        """`is_old` is for a version that only Kafka 3.9 has."""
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
                is_changed = (
                    is_old and _place(scenario, label, path, ours) in self.changed_by_kafka_4
                )
                if not excuses and not is_changed:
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


def _place(scenario, label, path, session):
    return scenario.name, label, path.replace(session.prefix, "~")


def _differences(ours, theirs):
    for path in sorted(ours.keys() | theirs.keys()):
        values = ours.get(path, ABSENT), theirs.get(path, ABSENT)
        if values[0] != values[1]:
            yield path, values
