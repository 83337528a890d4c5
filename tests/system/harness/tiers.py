"""The plugin that picks the tests of a tier. Each tier includes those before it."""

import os

import pytest

TIERS = ("default", "ci", "full")
# A test that uses one of these is in the ci tier, with no marker of its own.
CI_FIXTURES = {
    "browser",
    "current_python",
    "dist",
    "fuzzers",
    "java",
    "julia",
    "loopback_only",
    "pprof",
    "toolkit",
    "torch_python",
}
# And these put it in the full tier, since they take a further build of the project.
FULL_FIXTURES = {"checked_library", "trial_leakline"}

ci = pytest.mark.ci
_running_test = None


def ci_case(*values):
    """A parameter that puts its case in the ci tier."""
    return pytest.param(*values, marks=ci)


def full_case(*values):
    """A parameter that puts its case in the full tier."""
    return pytest.param(*values, marks=pytest.mark.full)


def require_ci_tier(need):
    """Keeps the default tier from depending on what happens to be on a developer's machine."""
    if _running_test is not None and _tier_of(_running_test) == "default":
        pytest.fail(f"only --ci installs {need}, so this test needs the ci marker")


def machine_cannot(what):
    """Skips a test that needs a right or a kernel feature. CI must have them all."""
    give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    give_up(f"this machine does not let us {what}")


def _tier_of(item):
    if item.get_closest_marker("full") or FULL_FIXTURES & set(item.fixturenames):
        return "full"
    is_ci = item.get_closest_marker("ci") or CI_FIXTURES & set(item.fixturenames)
    return "ci" if is_ci else "default"


def _interleaved(tiers):
    """The tests of later tiers need a whole core each, and most of the first tier's only wait."""
    places = {item: index / len(tier) for tier in tiers for index, item in enumerate(tier)}
    return sorted(places, key=places.get)


def pytest_addoption(parser):
    parser.addoption("--ci", action="store_true", help="add runtimes, frameworks and packages")
    parser.addoption("--full", action="store_true", help="add those and the repeats; takes hours")


def pytest_collection_modifyitems(config, items):
    # A test that is named runs, whatever its tier.
    if all("::" in argument for argument in config.args):
        return
    last = 2 if config.getoption("--full") else 1 if config.getoption("--ci") else 0
    config.hook.pytest_deselected(items=[i for i in items if TIERS.index(_tier_of(i)) > last])
    items[:] = _interleaved(
        [[i for i in items if _tier_of(i) == tier] for tier in TIERS[: last + 1]]
    )


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    global _running_test
    _running_test = item
