"""Steps that run as soon as those that they depend on have finished."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any, Generic

from deepcli.metered.errors import PipelineError, PipelineValidationError, StepExecutionError
from deepcli.metered.meter import Tab
from deepcli.metered.responses import PipelineResult, PipelineUsage, Usage
from deepcli.metered.steps import BaseStep, DepsT, StepConfig, StepContext
from deepcli.metered.tracing import Tracer, traced
from deepcli.text import did_you_mean


@dataclass(frozen=True, kw_only=True)
class PipelineConfig(StepConfig):
    """The timeout and retries of every step that sets none. Its `cost_budget` is for all steps together."""


class Pipeline(Generic[DepsT]):
    """Steps that each run once those that they depend on have finished. It can be executed many times at once.

    `dependencies` maps a step to those that it waits for. The result's `output` is that of `output_step`, which by
    default is the one step that nothing waits for. If there are several of those, `output` is a dict of theirs.
    """

    def __init__(
        self,
        name: str,
        steps: Mapping[str, BaseStep[DepsT, Any]],
        dependencies: Mapping[str, Sequence[str]] | None = None,
        output_step: str | None = None,
        config: PipelineConfig | None = None,
        step_configs: Mapping[str, StepConfig] | None = None,
    ) -> None:
        self.name, self.steps, self.output_step = name, dict(steps), output_step
        self.config, self.step_configs = config or PipelineConfig(), dict(step_configs or {})
        self._check(dependencies or {})
        self.dependencies = {step: list((dependencies or {}).get(step, ())) for step in steps}
        self._upstream = self._find_upstream()

    async def execute(
        self, input_data: Mapping[str, Any], deps: DepsT = None, tracer: Tracer | None = None
    ) -> PipelineResult:
        """The first failure cancels the other steps, and is raised as a `PipelineError` with the cost so far."""
        whole = Tab()
        whole.limit(self.config.cost_budget, f"budget of pipeline {self.name!r}")
        tabs: dict[str, Tab] = {}
        outputs: dict[str, Any] = {}
        failures: list[PipelineError] = []
        finished = {step_id: asyncio.Event() for step_id in self.steps}

        def usage() -> PipelineUsage:
            return PipelineUsage.of(whole.charges, steps={step: Usage.of(tab.charges) for step, tab in tabs.items()})

        async def run(step_id: str) -> None:
            for earlier in self.dependencies[step_id]:
                await finished[earlier].wait()
            if failures:
                return
            tab = tabs[step_id] = Tab(whole)
            visible = {earlier: outputs[earlier] for earlier in self._upstream[step_id]}
            context = StepContext(step_id, input_data, deps, visible, tracer, self._config_of(step_id), tab)
            try:
                async with traced(tracer, f"pipeline.{self.name}.{step_id}", tab, step=step_id):
                    outputs[step_id] = await context.perform(self.steps[step_id])
            except Exception as error:
                failures.append(error if isinstance(error, PipelineError) else StepExecutionError(step_id, error))
                failures[-1].step_id = step_id
                raise
            finished[step_id].set()

        async with traced(tracer, f"pipeline.{self.name}", whole) as trace_id:
            with suppress(ExceptionGroup):
                async with asyncio.TaskGroup() as group:
                    for step_id in self.steps:
                        group.create_task(run(step_id))
            if failures:
                failures[0].usage, failures[0].step_outputs = usage(), outputs
                raise failures[0]
        return PipelineResult(output=self._output(outputs), step_outputs=outputs, usage=usage(), trace_id=trace_id)

    def _config_of(self, step_id: str) -> StepConfig:
        defaults = replace(self.config, cost_budget=None)
        return defaults.under(self.steps[step_id].config).under(self.step_configs.get(step_id))

    def _output(self, outputs: Mapping[str, Any]) -> Any:
        waited_for = {step for earlier in self.dependencies.values() for step in earlier}
        last = [self.output_step] if self.output_step else [step for step in self.steps if step not in waited_for]
        return outputs[last[0]] if len(last) == 1 else {step: outputs[step] for step in last}

    def _check(self, dependencies: Mapping[str, Sequence[str]]) -> None:
        if not self.steps:
            raise PipelineValidationError(f"Pipeline {self.name!r} has no steps.")
        for step_id, step in self.steps.items():
            if not isinstance(step, BaseStep):  # pyright: ignore[reportUnnecessaryIsInstance]
                raise PipelineValidationError(f"{step_id!r} is not a step. Subclass BaseStep, or use agent.as_step().")
        named = [*dependencies, *self.step_configs, *filter(None, [self.output_step])]
        for step_id, earlier in dependencies.items():
            if isinstance(earlier, str):
                raise PipelineValidationError(f"The dependencies of {step_id!r} must be a list, such as [{earlier!r}].")
            named += earlier
        for name in named:
            if name not in self.steps:
                hint = did_you_mean(name, self.steps)
                raise PipelineValidationError(f"Pipeline {self.name!r} has no step {name!r}.{hint}")

    def _find_upstream(self) -> dict[str, set[str]]:
        """For each step, all that are sure to have finished before it."""
        upstream: dict[str, set[str]] = {}
        try:
            for step in TopologicalSorter(self.dependencies).static_order():
                direct = self.dependencies[step]
                upstream[step] = set(direct).union(*(upstream[earlier] for earlier in direct))
        except CycleError as error:
            cycle = " -> ".join(error.args[1])
            raise PipelineValidationError(f"Pipeline {self.name!r} has a cycle: {cycle}.") from None
        return upstream
