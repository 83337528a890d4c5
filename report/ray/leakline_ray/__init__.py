"""Has Ray start a job's workers under the library, and brings their summaries to the driver.

`leakline run --ray` names `hook` in RAY_RUNTIME_ENV_HOOK, so `ray.init` imports this package. The
hook itself changes nothing, since it is called before Ray knows which cluster it joins.
"""

from __future__ import annotations

import os
from collections.abc import Callable

from ray._private import worker
from ray._private.node import Node

from .collector import Collector
from .settings import SETTINGS

_collectors: dict[int, Collector] = {}  # by pid, since a forked child has no part in its parent's


def hook(runtime_env: object) -> object:
    if not SETTINGS["earlier_hook"]:
        return runtime_env
    return worker.load_class(SETTINGS["earlier_hook"])(runtime_env)


def _around_connect(connect: Callable[..., object]) -> Callable[..., object]:
    def connect_with_tracing(node: Node, *arguments: object, **options: object) -> object:
        if options.get("mode") == worker.SCRIPT_MODE:
            collector = _collectors[os.getpid()] = Collector()
            collector.prepare(node, options.get("job_config"))
        return connect(node, *arguments, **options)

    return connect_with_tracing


def _after_init() -> None:
    if collector := _collectors.get(os.getpid()):
        collector.start()


def _around_disconnect(disconnect: Callable[..., object]) -> Callable[..., object]:
    def disconnect_after_collecting(*arguments: object, **options: object) -> object:
        try:
            if collector := _collectors.pop(os.getpid(), None):
                collector.finish()
        finally:
            result = disconnect(*arguments, **options)
        return result

    return disconnect_after_collecting


# With a release of Ray that lacks these, the job runs on, and the report says that its workers
# were not traced.
if all(hasattr(worker, name) for name in ("connect", "disconnect", "_post_init_hooks")):
    worker.connect = _around_connect(worker.connect)
    worker.disconnect = _around_disconnect(worker.disconnect)
    worker._post_init_hooks.append(_after_init)
