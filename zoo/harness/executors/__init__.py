"""Where trials run: in this process, in worker processes, or on a SLURM cluster."""

from zoo.harness.executors.inline import Executor
from zoo.harness.executors.local import LocalExecutor
from zoo.harness.suite import Suite
from zoo.registry.discovery import Registry


def open_executor(suite: Suite, registry: Registry) -> Executor:
    if suite.on == "inline":
        return Executor(registry)
    if suite.on == "slurm":
        from zoo.harness.executors.slurm import SlurmExecutor

        return SlurmExecutor(registry, suite)
    executor = LocalExecutor(registry, suite.plugins)
    executor.warm_up()
    return executor
