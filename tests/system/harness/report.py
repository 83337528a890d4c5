"""Queries on the JSON report."""

import json
from pathlib import Path
from typing import NamedTuple

KINDS = (
    "heap",
    "mmap",
    "shm",
    "fd",
    "stream",
    "thread",
    "child",
    "gpu",
    "pinned",
    "gpu-handle",
    "file",
)


class Amount(NamedTuple):
    count: int
    bytes: int = 0

    @classmethod
    def of(cls, entries):
        entries = list(entries)
        return cls(sum(e["count"] for e in entries), sum(e["bytes"] for e in entries))


NOTHING = Amount(0, 0)


class Report:
    """Each top-level JSON key is an attribute. Loading checks what holds for every report."""

    def __init__(self, text):
        self.json = json.loads(text)
        assert self.schema == 1
        assert set(self.totals) == set(KINDS)
        assert self.complete or self.warnings, "an incomplete report must say why"
        for site in self.sites:
            for frame in site["stack"]:
                # A job may run the command itself.
                if not (frame["module"] or "").endswith("/leakline"):
                    assert not (frame["function"] or "").startswith("leakline::"), site
                    assert "/interpose/" not in (frame["file"] or ""), site

    def __getattr__(self, key):
        try:
            return self.json[key]
        except KeyError:
            raise AttributeError(key) from None

    def __repr__(self):
        blamed = [(f["reasons"], f["kinds"], f["blame"], f["keeper"]) for f in self.findings]
        return f"Report(findings={blamed}, warnings={self.warnings}, totals={self.totals})"

    def total(self, kind):
        return Amount.of([self.totals[kind]])

    def is_empty(self):
        # On a slow machine a program may last long enough to list what it released at its end.
        rose = {line["site"] for line in self.json["memory"]["lines"]}
        sites = [
            site
            for site in self.sites
            if site["count"] or not (site["before_teardown"]["count"] or site["id"] in rose)
        ]
        return self.complete and not sites and all(self.total(k) == NOTHING for k in KINDS)

    def sites_at(self, line, kind):
        """The sites of a kind that have the line anywhere on their stack."""
        return [s for s in self.sites if s["kind"] == kind and any(map(line.matches, s["stack"]))]

    def sites_in(self, file, kind):
        return [
            site
            for site in self.sites
            if site["kind"] == kind
            and any(Path(frame["file"] or "").name == file for frame in site["stack"])
        ]

    def at(self, line, kind):
        return Amount.of(self.sites_at(line, kind))

    def blocks_at(self, line, size):
        """Counts blocks of one size, leaving out what a runtime allocates under the same line."""
        sites = self.sites_at(line, "heap")
        return sum(site["count"] for site in sites if site["bytes"] == site["count"] * size)

    def sites_of(self, finding):
        return [site for site in self.sites if site["id"] in finding["sites"]]

    def findings_at(self, line):
        """The findings that have the line on the stack of one of their sites."""
        return [
            finding
            for finding in self.findings
            if any(any(map(line.matches, site["stack"])) for site in self.sites_of(finding))
        ]

    def lost(self):
        return Amount.of(f["lost"] for f in self.findings if "lost" in f["reasons"])

    def states(self):
        return sorted(process["state"] for process in self.processes)

    def warns_of(self, text):
        return any(text.lower() in warning.lower() for warning in self.warnings)
