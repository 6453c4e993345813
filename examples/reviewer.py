"""A reviewer for CI: `git diff main | python examples/reviewer.py`. It exits 1 if it finds a defect."""

import sys

from pydantic import BaseModel

from deepcli import DeepAgentDeps, LocalBackend, create_deep_agent


class Finding(BaseModel):
    path: str
    line: int
    defect: str


reviewer = create_deep_agent(
    "anthropic:claude-sonnet-4-6",
    instructions="Review the diff. Read the code around it. Report only defects that you can point to.",
    output_type=list[Finding],
    read_only=True,
    context_discovery=True,
    cost_budget_usd=1.00,
)

if __name__ == "__main__":
    deps = DeepAgentDeps(LocalBackend("."))
    findings = reviewer.run_sync(sys.stdin.read(), deps=deps).output
    for finding in findings:
        print(f"{finding.path}:{finding.line}: {finding.defect}")
    print(f"Reviewed for ${deps.ledger.total().dollars:.4f}", file=sys.stderr)
    sys.exit(1 if findings else 0)
