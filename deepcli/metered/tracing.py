"""Where metered runs and pipelines report their spans, figures and errors."""

import logging
import time
from collections.abc import AsyncGenerator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from contextvars import ContextVar
from typing import Any, Protocol, runtime_checkable
from uuid import uuid4

from opentelemetry import trace

from deepcli.metered.meter import Tab
from deepcli.metered.responses import Usage


@runtime_checkable
class Tracer(Protocol):
    """What metered runs and pipelines report their spans, figures and errors to."""

    def span(self, name: str, **attributes: Any) -> AbstractAsyncContextManager[str]:
        """Time a piece of work. Entering gives its trace id."""
        ...

    def log_metric(self, trace_id: str, name: str, value: Any) -> None: ...

    def log_error(self, trace_id: str, error: Exception, context: dict[str, Any] | None = None) -> None: ...


_trace_id: ContextVar[str | None] = ContextVar("trace_id", default=None)


class SimpleTracer:
    """A `Tracer` that writes to a standard logger. A span inside another has the same trace id."""

    def __init__(self, logger: logging.Logger | None = None) -> None:
        self.logger = logger or logging.getLogger("deepcli.trace")

    @asynccontextmanager
    async def span(self, name: str, **attributes: Any) -> AsyncGenerator[str]:
        trace_id = _trace_id.get() or uuid4().hex
        token, start = _trace_id.set(trace_id), time.perf_counter()
        self.logger.info("[%s] %s started %s", trace_id, name, attributes)
        try:
            yield trace_id
        finally:
            _trace_id.reset(token)
            self.logger.info("[%s] %s ended after %.3f s", trace_id, name, time.perf_counter() - start)

    def log_metric(self, trace_id: str, name: str, value: Any) -> None:
        self.logger.info("[%s] %s=%s", trace_id, name, value)

    def log_error(self, trace_id: str, error: Exception, context: dict[str, Any] | None = None) -> None:
        self.logger.error("[%s] %r %s", trace_id, error, context or {})


class OpenTelemetryTracer:
    """A `Tracer` that makes OpenTelemetry spans, with figures as attributes, from `provider` or the global one."""

    def __init__(self, provider: trace.TracerProvider | None = None) -> None:
        self._tracer = trace.get_tracer("deepcli", tracer_provider=provider)

    @asynccontextmanager
    async def span(self, name: str, **attributes: Any) -> AsyncGenerator[str]:
        with self._tracer.start_as_current_span(name, attributes=attributes, record_exception=False) as span:
            yield trace.format_trace_id(span.get_span_context().trace_id)

    def log_metric(self, trace_id: str, name: str, value: Any) -> None:
        trace.get_current_span().set_attribute(name, value)

    def log_error(self, trace_id: str, error: Exception, context: dict[str, Any] | None = None) -> None:
        trace.get_current_span().record_exception(error, context)


@asynccontextmanager
async def traced(tracer: Tracer | None, name: str, tab: Tab, **attributes: Any) -> AsyncGenerator[str | None]:
    """A span that is given the error, if there is one, and the usage on `tab` however it ends."""
    if tracer is None:
        yield None
        return
    async with tracer.span(name, **attributes) as trace_id:
        try:
            yield trace_id
        except Exception as error:
            tracer.log_error(trace_id, error, attributes)
            raise
        finally:
            for figure, value in Usage.of(tab.charges):
                if value is not None:
                    tracer.log_metric(trace_id, figure, value)
