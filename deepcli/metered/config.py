"""The settings of a `FastroAgent`."""

from genai_prices.data_snapshot import get_snapshot
from pydantic import BaseModel, ConfigDict, Field
from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings

from deepcli.errors import UsageError

DEFAULT_MODEL = "openai:gpt-4o"
DEFAULT_SYSTEM_PROMPT = "You are a helpful assistant."


class AgentConfig(BaseModel):
    """The settings of a `FastroAgent`."""

    model_config = ConfigDict(arbitrary_types_allowed=True, extra="forbid")

    model: str | Model = DEFAULT_MODEL
    """`provider:name`, or a bare name that the price list knows, such as `gpt-4o`."""
    system_prompt: str | None = None
    temperature: float | None = Field(default=None, ge=0, le=2)
    """The provider's own by default, as is `max_tokens`."""
    max_tokens: int | None = Field(default=None, gt=0)
    timeout: float | None = Field(default=None, gt=0)
    """Seconds for a whole run, tools included. In a pipeline, for each attempt."""
    timeout_name: str | None = None
    """What the `TimeoutError` calls the run."""

    def get_effective_system_prompt(self) -> str:
        return DEFAULT_SYSTEM_PROMPT if self.system_prompt is None else self.system_prompt

    def get_model_settings(self) -> ModelSettings:
        return ModelSettings(**self.model_dump(include={"temperature", "max_tokens"}, exclude_none=True))

    def get_model(self) -> str | Model:
        """`model`, as pydantic-ai takes it."""
        if not isinstance(self.model, str) or ":" in self.model or self.model == "test":
            return self.model
        try:
            return f"{get_snapshot().find_provider(self.model, None, None).id}:{self.model}"
        except LookupError:
            raise UsageError(f"No provider is known for {self.model!r}. Write it as provider:{self.model}.") from None
