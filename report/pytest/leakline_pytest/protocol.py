"""The places where the plugin reaches into pytest's run protocol."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import pytest

_LOG_HOOKS = ("pytest_runtest_logstart", "pytest_runtest_logreport", "pytest_runtest_logfinish")


class Protocol:
    """Runs extra work for a test under the test's own time limit, warning filters and the like.

    Plugins supply those by wrapping the protocol's hook, so the work takes the hook's place.
    """

    def __init__(self) -> None:
        self._work: Callable[[], None] | None = None

    @property
    def is_borrowed(self) -> bool:
        return self._work is not None

    def run(
        self, item: pytest.Item, nextitem: pytest.Item | None, work: Callable[[], None]
    ) -> None:
        self._work = work
        try:
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=nextitem)
        finally:
            self._work = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self) -> bool | None:
        if self._work is None:
            return None
        self._work()
        return True


class _Relay:
    def __init__(self, hooks: object, receive: Callable[..., None]) -> None:
        self._hooks = hooks
        self._receive = receive

    def __getattr__(self, name: str) -> object:
        hook = getattr(self._hooks, name)
        return functools.partial(self._receive, hook) if name in _LOG_HOOKS else hook


def divert_log(patch: pytest.MonkeyPatch, item: pytest.Item, receive: Callable[..., None]) -> None:
    """Calls receive(hook, **arguments) in place of each hook that logs a test's progress.

    No hook can keep a report from the other plugins, and subtests log theirs directly.
    """
    find_hooks = item.session.gethookproxy
    patch.setattr(item.session, "gethookproxy", lambda path: _Relay(find_hooks(path), receive))


def hook_of(item: pytest.Item, name: str, *plugin_names: str) -> Any:  # noqa: ANN401
    """The hook as only the named plugins implement it."""
    manager = item.config.pluginmanager
    others = [
        implementation.plugin
        for implementation in getattr(manager.hook, name).get_hookimpls()
        if implementation.plugin_name not in plugin_names
    ]
    return manager.subset_hook_caller(name, others)
