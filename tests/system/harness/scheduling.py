"""The plugin that keeps every worker busy until the last test."""

import pytest
from xdist.scheduler import LoadScheduling


class OneAtATime(LoadScheduling):
    """xdist hands out hundreds of tests at once, and the slow ones are neighbours."""

    def _send_tests(self, node, num):
        # A worker starts a test only once it knows the next.
        super()._send_tests(node, max(2 - len(self.node2pending[node]), 0))


@pytest.hookimpl(tryfirst=True)
def pytest_xdist_make_scheduler(config, log):
    return OneAtATime(config, log)
