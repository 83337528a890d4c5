"""Doctests, with more in documented.txt."""

import os


def leaks():
    """
    >>> _ = leaks()
    """
    return os.open(os.devnull, os.O_RDONLY)  # @function


def leaks_in_its_example():
    """
    >>> 1 + 1
    2
    >>> for _ in range(2):
    ...     descriptor = os.open(os.devnull, os.O_RDONLY)  # @example
    """


def warms_up():
    """
    >>> from residue import warm_up
    >>> _ = warm_up(), os.name
    """
