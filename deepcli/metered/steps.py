"""A step of a pipeline, and what it works with."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Generator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Generic

from typing_extensions import TypeVar

from deepcli.errors import Stopped, UsageError
from deepcli.metered.errors import DispatchSkippedError, MissingValueError, PipelineValidationError
from deepcli.metered.meter import Tab, time_limit
from deepcli.metered.responses import ChatResponse, OutputT, Usage
from deepcli.metered.tracing import Tracer
from deepcli.text import did_you_mean

if TYPE_CHECKING:
    from deepcli.metered.agent import FastroAgent

DepsT = TypeVar("DepsT", default=Any)
T = TypeVar("T", default=Any)
_REQUIRED: Any = object()
_MAX_RETRY_DELAY = 60


@dataclass(frozen=True, kw_only=True)
class StepConfig:
    """The limits of one step. What is left at `None` comes from the pipeline's config."""

    timeout: float | None = None
    """Seconds for each attempt of `ctx.run`, and for each stretch of the step's own code."""
    retries: int | None = None
    """Further attempts of a failed `ctx.run`, or of the step if its own code fails. There are none by default."""
    retry_delay: float | None = None
    """Seconds before the first retry, 1 by default. The delay doubles each time, up to a minute."""
    cost_budget: int | None = None
    """Microcents. The step makes no request that is expected to pass it."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not value >= 0:
                raise PipelineValidationError(f"{name} must be 0 or more, not {value!r}.")

    def under(self, other: "StepConfig | None") -> "StepConfig":
        """This, with what `other` sets in its place."""
        return replace(self, **{k: v for k, v in vars(other).items() if v is not None}) if other else self


class BaseStep(ABC, Generic[DepsT, T]):
    """A step of a pipeline. Subclass it, and write `execute`."""

    config: StepConfig | None = None

    @abstractmethod
    async def execute(self, context: "StepContext[DepsT]", /) -> T: ...


class AgentStepWrapper(BaseStep[DepsT, OutputT]):
    """What `FastroAgent.as_step` makes: a step whose output is the agent's."""

    def __init__(self, agent: "FastroAgent[OutputT]", prompt: "Callable[[StepContext[DepsT]], str] | str") -> None:
        self.agent, self._prompt = agent, prompt

    async def execute(self, context: "StepContext[DepsT]") -> OutputT:
        prompt = self._prompt if isinstance(self._prompt, str) else self._prompt(context)
        return (await context.run(self.agent, prompt)).output


class StepContext(Generic[DepsT]):
    """What a step works with: the inputs, the outputs of earlier steps, and `run` for metered calls."""

    def __init__(
        self,
        step_id: str,
        inputs: Mapping[str, Any],
        deps: DepsT,
        step_outputs: Mapping[str, Any],
        tracer: Tracer | None = None,
        config: StepConfig | None = None,
        tab: Tab | None = None,
    ) -> None:
        self.step_id, self.deps, self.tracer = step_id, deps, tracer
        self.config = config or StepConfig()
        self._inputs, self._outputs = inputs, step_outputs
        self._tab = tab or Tab()
        self._tab.limit(self.config.cost_budget, f"budget of step {step_id!r}")
        self._retried: list[Exception] = []
        self._clock: asyncio.Timeout | None = None
        self._calls = 0

    @property
    def usage(self) -> Usage:
        """What this step has spent so far."""
        return Usage.of(self._tab.charges)

    def get_input(self, key: str, default: Any = _REQUIRED) -> Any:
        if key not in self._inputs and default is _REQUIRED:
            raise MissingValueError(f"The pipeline has no input {key!r}.{did_you_mean(key, self._inputs)}")
        return self._inputs.get(key, default)

    def get_dependency(self, step_id: str, output_type: type[T] | None = None) -> T:
        """The output of a step that this one depends on, directly or not. `output_type` is for the type checker."""
        if step_id not in self._outputs:
            raise MissingValueError(f"{self.step_id!r} does not depend on {step_id!r}. Add it to `dependencies`.")
        return self._outputs[step_id]

    async def run(
        self,
        agent: "FastroAgent[OutputT]",
        message: str,
        *,
        timeout: float | None = None,
        retries: int | None = None,
        **kwargs: Any,
    ) -> ChatResponse[OutputT]:
        """`agent.run`, with the pipeline's deps, tracer, retries, timeout and budget, and counted in its usage."""
        config = self.config.under(StepConfig(timeout=timeout, retries=retries))
        kwargs = {"deps": self.deps, "tracer": self.tracer, **kwargs}
        with self._clock_stopped():
            return await self._retrying(config, lambda: agent.dispatch(message, self._tab, config.timeout, **kwargs))

    async def perform(self, step: BaseStep[DepsT, T]) -> T:
        """Execute `step` under this context's timeout and retries."""

        async def attempt() -> T:
            async with time_limit(self.config.timeout, f"Step {self.step_id!r}") as self._clock:
                return await step.execute(self)

        return await self._retrying(self.config, attempt)

    async def _retrying(self, config: StepConfig, attempt: Callable[[], Awaitable[T]]) -> T:
        retries, delay = config.retries or 0, 1 if config.retry_delay is None else config.retry_delay
        while True:
            try:
                return await attempt()
            except (DispatchSkippedError, Stopped, UsageError):
                raise
            except Exception as error:
                if not retries or error in self._retried:  # A call that has had its retries gets none from its step.
                    self._retried.append(error)
                    raise
            await asyncio.sleep(delay)
            retries, delay = retries - 1, min(delay * 2, _MAX_RETRY_DELAY)

    @contextmanager
    def _clock_stopped(self) -> Generator[None]:
        """Calls have timeouts of their own, so the step's does not run while one does."""
        self._calls += 1
        self._set_clock()
        try:
            yield
        finally:
            self._calls -= 1
            self._set_clock()

    def _set_clock(self) -> None:
        if self._clock and self.config.timeout is not None:
            with suppress(RuntimeError):  # The attempt that it timed is over.
                self._clock.reschedule(None if self._calls else asyncio.get_running_loop().time() + self.config.timeout)
