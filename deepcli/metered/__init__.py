"""Agents whose answers come with their exact cost, and pipelines of them."""

from deepcli.metered.agent import FastroAgent
from deepcli.metered.calculator import CostCalculator
from deepcli.metered.config import DEFAULT_MODEL, DEFAULT_SYSTEM_PROMPT, AgentConfig
from deepcli.metered.errors import (
    CostBudgetExceededError,
    DispatchSkippedError,
    PipelineError,
    PipelineValidationError,
    StepExecutionError,
)
from deepcli.metered.pipeline import Pipeline, PipelineConfig
from deepcli.metered.responses import ChatResponse, PipelineResult, PipelineUsage, StreamChunk
from deepcli.metered.steps import AgentStepWrapper, BaseStep, StepConfig, StepContext
from deepcli.metered.tracing import OpenTelemetryTracer, SimpleTracer, Tracer

__all__ = [
    "DEFAULT_MODEL",
    "DEFAULT_SYSTEM_PROMPT",
    "AgentConfig",
    "AgentStepWrapper",
    "BaseStep",
    "ChatResponse",
    "CostBudgetExceededError",
    "CostCalculator",
    "DispatchSkippedError",
    "FastroAgent",
    "OpenTelemetryTracer",
    "Pipeline",
    "PipelineConfig",
    "PipelineError",
    "PipelineResult",
    "PipelineUsage",
    "PipelineValidationError",
    "SimpleTracer",
    "StepConfig",
    "StepContext",
    "StepExecutionError",
    "StreamChunk",
    "Tracer",
]
