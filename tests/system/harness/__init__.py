"""Runs programs under leakline and reads its reports."""

from .jobs import Job, Result, free_port, name_of, open_files, state_of, wait_until
from .locations import (
    ALLOCATORS,
    BUILD,
    LEAKLINE,
    LIBRARY,
    PROGRAMS,
    ROOT,
    environment,
    glibc_folder,
    over_allocator,
    prometheus_program,
    real_driver,
    system_library,
)
from .namespaces import in_namespaces, with_fixed_addresses
from .programs import Builder, Line, line_of, lines_of
from .report import KINDS, NOTHING, Amount, Report
from .tiers import ci, ci_case, full_case, machine_cannot
from .tracer import Tracer, exact_only

__all__ = [
    "ALLOCATORS",
    "BUILD",
    "KINDS",
    "LEAKLINE",
    "LIBRARY",
    "NOTHING",
    "PROGRAMS",
    "ROOT",
    "Amount",
    "Builder",
    "Job",
    "Line",
    "Report",
    "Result",
    "Tracer",
    "ci",
    "ci_case",
    "environment",
    "exact_only",
    "free_port",
    "full_case",
    "glibc_folder",
    "in_namespaces",
    "line_of",
    "lines_of",
    "machine_cannot",
    "name_of",
    "open_files",
    "over_allocator",
    "prometheus_program",
    "real_driver",
    "state_of",
    "system_library",
    "wait_until",
    "with_fixed_addresses",
]
