"""A turn's `Result`: its events summed up, and its failure put into plain words."""

import json
import time
from typing import Any

from pydantic_ai import exceptions as errors

from deepcli.deps import DeepAgentDeps
from deepcli.errors import DeepError
from deepcli.events import Checked, Denied, Event, FilesChanged, Result
from deepcli.features.faults import is_transient, reason_of

_GO_ON = "What was done is kept: send a message, or use --continue, to go on."
_ADVICE: dict[type[Exception], str] = {
    errors.ModelAuthenticationError: "The provider refused the key. Set a valid one, or store it with `deep login`.",
    errors.ModelQuotaExceededError: "The account's quota is used up. Add credit, or choose another --model.",
    errors.ModelNotFoundError: "The provider does not have this model. Check the name after --model.",
    errors.ModelContextWindowExceededError: "The request does not fit. Give the true --context-window, or use /clear.",
    errors.ContentFilterError: "The provider's filter refused this. Put it another way, or use /rewind.",
    errors.OutputTokenLimitExceeded: f"The reply reached the model's output limit. {_GO_ON}",
}


class Tally:
    """Listens to one turn."""

    def __init__(self, deps: DeepAgentDeps, session_id: str) -> None:
        self._ledger, self._first_charge, self._began = deps.ledger, len(deps.ledger.charges), time.monotonic()
        self._files: set[str] = set()
        self.result = Result(session_id)

    def __call__(self, event: Event) -> None:
        match event:
            case FilesChanged(_, paths, added, removed):
                self._files.update(paths)
                self.result.lines_added += added
                self.result.lines_removed += removed
            case Denied():
                self.result.permission_denials.append(event)
            case Checked():
                self.result.last_check = event
            case _:
                pass

    def finished(self, output: Any, *, structured: bool) -> None:
        self.result.result = json.dumps(output, ensure_ascii=False) if structured else str(output)
        self.result.structured_output = output if structured else None
        self.result.exit_code = 4 if any(denial.flag for denial in self.result.permission_denials) else 0

    def failed(self, message: str, exit_code: int) -> None:
        self.result.result, self.result.is_error, self.result.exit_code = message, True, exit_code

    def close(self) -> Result:
        result, total = self.result, self._ledger.total(self._first_charge)
        result.usage = {name: getattr(total, name) for name in ("input_tokens", "cache_read_tokens", "output_tokens")}
        result.cost_microcents = total.microcents
        result.total_cost_usd = None if total.microcents is None else total.microcents / 1e6
        result.files_changed = sorted(self._files)
        result.duration_ms = round((time.monotonic() - self._began) * 1000)
        return result


def explain(error: BaseException, model: str) -> DeepError:
    """Any failure of a turn, as a message with the cause and the way out."""
    if isinstance(error, BaseExceptionGroup):
        return explain(error.exceptions[-1], model)  # pyright: ignore[reportUnknownMemberType, reportUnknownArgumentType]
    if isinstance(error, DeepError):
        return error
    if not isinstance(error, errors.AgentRunError):
        return DeepError(f"{type(error).__name__}: {error}. {_GO_ON}")
    advice = next((words for kind, words in _ADVICE.items() if isinstance(error, kind)), _GO_ON)
    if wait := getattr(error, "retry_after", None):
        advice = f"It asks to wait {wait:.0f} s. {advice}"
    verb = "keeps failing" if is_transient(error) else "failed"
    return DeepError(f"{getattr(error, 'model_name', None) or model} {verb}: {reason_of(error)}. {advice}")
