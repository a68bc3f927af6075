"""How many tasks a pass should have."""

import time

from pyspark import SparkContext

_PATIENCE = 30.0  # seconds after the application starts
_QUIET = 1.0  # seconds with no new executor


def is_local(context: SparkContext) -> bool:
    """Whether all tasks run in one executor, and so see one disk."""
    return bool(context._jsc.sc().isLocal())


def task_count(context: SparkContext) -> int | None:
    """One task a core, since each has a fixed price. None where the cluster grows to fit the tasks."""
    if is_local(context):
        return context.defaultParallelism
    if context.getConf().get("spark.dynamicAllocation.enabled", "false").lower() == "true":
        return None
    _await_executors(context)
    return context.defaultParallelism


def _await_executors(context: SparkContext) -> None:
    """Blocks stay where they are loaded, so an executor that comes late would have nothing to do."""
    settings, scala = context.getConf(), context._jsc.sc()
    promised = int(settings.get("spark.executor.instances") or 0)
    known, since = 0, time.time()
    while time.time() < context.startTime / 1000 + _PATIENCE:
        if (present := scala.getExecutorIds().size()) != known:
            known, since = present, time.time()
        if known and (known >= promised if promised else time.time() > since + _QUIET):
            return
        time.sleep(0.05)
