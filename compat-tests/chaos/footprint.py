"""The memory and descriptors of a broker that lives through the whole run."""

from statistics import median

from bench import proc

# The last quarter of the run may exceed the second by this factor and this amount.
_FACTOR, _SLACK = 1.1, {"MiB private": 2, "descriptors": 5, "mappings of deleted files": 5}


def check_level(unit, samples):
    quarter = max(len(samples) // 4, 1)
    early, late = median(samples[quarter : 2 * quarter]), median(samples[-quarter:])
    assert late <= early * _FACTOR + _SLACK[unit], f"grew from {early:.1f} to {late:.1f} {unit}"
    return f"{early:.1f} then {late:.1f} {unit} (at most {max(samples):.1f})"


class Footprint:
    def __init__(self, broker):
        self._pid = broker.pid
        self._samples = {unit: [] for unit in _SLACK}

    def sample(self):
        private, descriptors = proc.private_mib(self._pid), proc.descriptors(self._pid)
        self._samples["MiB private"].append(private)
        self._samples["descriptors"].append(descriptors)
        self._samples["mappings of deleted files"].append(proc.deleted_mappings(self._pid))
        resident = proc.resident_mib(self._pid)
        return f"{private:.1f} MiB private of {resident:.1f} resident, {descriptors} descriptors"

    def verify(self):
        return ", ".join(check_level(unit, samples) for unit, samples in self._samples.items())
