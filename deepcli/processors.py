"""History processors, under the name that library users import."""

from deepcli.features.context import create_summarization_processor

__all__ = ["create_summarization_processor"]
