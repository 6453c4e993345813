"""The public names. Each is imported on first use."""

from .agent import create_deep_agent as create_deep_agent
from .app.session import Session as Session
from .app.settings import load_config as load_config
from .backends import (
    BackendProtocol as BackendProtocol,
    FileData as FileData,
    LocalBackend as LocalBackend,
    StateBackend as StateBackend,
    WriteResult as WriteResult,
)
from .backends.docker import DockerSandbox as DockerSandbox
from .backends.workspace import WorkspaceBackend as WorkspaceBackend
from .deps import DeepAgentDeps as DeepAgentDeps
from .effects import declares as declares
from .errors import DeepError as DeepError, Stopped as Stopped, UsageError as UsageError
from .events import Todo as Todo
from .features.checkpoints import Checkpoints as Checkpoints, timeline as timeline
from .features.context import (
    ContextManager as ContextManager,
    create_summarization_processor as create_summarization_processor,
)
from .features.context_files import (
    DEFAULT_CONTEXT_FILENAMES as DEFAULT_CONTEXT_FILENAMES,
    SUBAGENT_CONTEXT_ALLOWLIST as SUBAGENT_CONTEXT_ALLOWLIST,
    ContextFile as ContextFile,
    ContextFiles as ContextFiles,
    ContextToolset as ContextToolset,
    discover_context_files as discover_context_files,
    format_context_prompt as format_context_prompt,
    load_context_files as load_context_files,
)
from .features.cost import Cost as Cost, CostInfo as CostInfo
from .features.faults import Backoff as Backoff, Faults as Faults
from .features.files import (
    Files as Files,
    create_console_toolset as create_console_toolset,
    get_console_system_prompt as get_console_system_prompt,
)
from .features.guards.loops import LoopGuard as LoopGuard
from .features.guards.verify import Verify as Verify
from .features.hooks import (
    AgentMiddleware as AgentMiddleware,
    Hook as Hook,
    HookEvent as HookEvent,
    HookInput as HookInput,
    HookResult as HookResult,
    Hooks as Hooks,
)
from .features.memory import Memory as Memory
from .features.permissions import Permissions as Permissions, Policy as Policy
from .features.plan import PlanMode as PlanMode
from .features.recorder import Recorder as Recorder
from .features.reporting import Reporting as Reporting
from .features.shell import Commands as Commands, Jobs as Jobs
from .features.skills import Skills as Skills, get_skills_system_prompt as get_skills_system_prompt
from .features.spill import Spill as Spill
from .features.styles import OutputStyle as OutputStyle, Style as Style
from .features.subagents.capability import Subagents as Subagents
from .features.subagents.catalog import get_subagent_system_prompt as get_subagent_system_prompt
from .features.subagents.config import SubAgentConfig as SubAgentConfig
from .features.teams import Teams as Teams
from .features.todos import Todos as Todos, get_todo_system_prompt as get_todo_system_prompt
from .features.tool_errors import ToolErrors as ToolErrors
from .features.uploads import Uploads as Uploads, get_uploads_system_prompt as get_uploads_system_prompt
from .features.web import Web as Web
from .history import load_history as load_history
from .ledger import Budget as Budget, Charge as Charge, Ledger as Ledger, Totals as Totals
from .log import Conversation as Conversation, Log as Log
from .metered import (
    DEFAULT_MODEL as DEFAULT_MODEL,
    DEFAULT_SYSTEM_PROMPT as DEFAULT_SYSTEM_PROMPT,
    AgentConfig as AgentConfig,
    AgentStepWrapper as AgentStepWrapper,
    BaseStep as BaseStep,
    ChatResponse as ChatResponse,
    CostBudgetExceededError as CostBudgetExceededError,
    CostCalculator as CostCalculator,
    DispatchSkippedError as DispatchSkippedError,
    FastroAgent as FastroAgent,
    OpenTelemetryTracer as OpenTelemetryTracer,
    Pipeline as Pipeline,
    PipelineConfig as PipelineConfig,
    PipelineError as PipelineError,
    PipelineResult as PipelineResult,
    PipelineUsage as PipelineUsage,
    PipelineValidationError as PipelineValidationError,
    SimpleTracer as SimpleTracer,
    StepConfig as StepConfig,
    StepContext as StepContext,
    StepExecutionError as StepExecutionError,
    StreamChunk as StreamChunk,
    Tracer as Tracer,
)
from .options import Options as Options
from .questions import Approval as Approval, Decision as Decision, PlanDecision as PlanDecision, User as User
from .undo import (
    CheckpointStore as CheckpointStore,
    InMemoryCheckpointStore as InMemoryCheckpointStore,
    Timeline as Timeline,
)
from .uploads import UploadedFile as UploadedFile, run_with_files as run_with_files

__version__: str
