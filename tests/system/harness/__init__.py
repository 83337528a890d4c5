"""Runs programs under leakline and reads its reports."""

from .jobs import Job, Result, state_of, wait_until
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
    system_library,
)
from .namespaces import in_namespaces
from .programs import Builder, Line, line_of, lines_of
from .report import KINDS, NOTHING, Amount, Report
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
    "environment",
    "exact_only",
    "glibc_folder",
    "in_namespaces",
    "line_of",
    "lines_of",
    "over_allocator",
    "prometheus_program",
    "state_of",
    "system_library",
    "wait_until",
]
