import pytest

from deepcli.backends import LocalBackend
from deepcli.deps import DeepAgentDeps


@pytest.fixture
def deps(project):
    return DeepAgentDeps(backend=LocalBackend(project.root, confined=False))
