import ctypes
import os

import pytest

library = ctypes.CDLL(os.environ["LIBWIDGET"])


def test_leaks():
    library.widget_new(100)


@pytest.mark.leakline(widget=1)
def test_within_its_budget():
    library.widget_new(100)
