"""Runs programs under leakline and reads its reports."""

from .jobs import Job, Result, wait_until
from .locations import BUILD, LEAKLINE, LIBRARY, PROGRAMS, ROOT, environment, system_library
from .programs import Builder, Line, line_of, lines_of
from .report import KINDS, NOTHING, Amount, Report
from .tracer import Tracer

__all__ = [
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
    "line_of",
    "lines_of",
    "system_library",
    "wait_until",
]
