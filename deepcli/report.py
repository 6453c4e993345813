"""A conversation as one HTML page: a timeline of turns, tools, subagents, replays, time and cost.

The page has no script and loads nothing, and all that came from a user, a model or a tool is escaped.
"""

import html
import json
from collections.abc import Iterator
from datetime import datetime

from deepcli.ledger import Ledger, Totals, to_microcents
from deepcli.log import Conversation
from deepcli.steps import Step, steps_of
from deepcli.text import dollars, plain, shorten

_LONGEST_TEXT = 20_000
_STYLE = """
:root { color-scheme: light dark; --dim: light-dark(#5d6673, #9aa4b2); --line: light-dark(#e3e6eb, #2b313b) }
body { font: 14px/1.5 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.3rem; margin: 0; overflow-wrap: anywhere }
p, dt, h2, .figure { color: var(--dim) }
p { margin: .2rem 0; overflow-wrap: anywhere }
dl { display: flex; flex-wrap: wrap; gap: .5rem 2.2rem; margin: 1.2rem 0 }
dd { margin: 0; font-size: 1.2rem; font-weight: 600 }
h2 { font-size: .8rem; margin: .6rem 0 .2rem }
details { border-top: 1px solid var(--line) }
summary { display: grid; grid-template-columns: minmax(0, 1fr) 28% 4.2rem 4.2rem; gap: .8rem; align-items: center;
  padding: .3rem 0; cursor: pointer }
summary:hover { background: var(--line) }
pre { margin: 0 0 .6rem; padding: .6rem; background: var(--line); white-space: pre-wrap; overflow-wrap: anywhere }
.what { white-space: nowrap; overflow: hidden; text-overflow: ellipsis }
b { color: var(--hue); margin-right: .5em }
mark { font-size: .75rem; padding: 0 .4em; margin-right: .5em; border: 1px solid; border-radius: .6em;
  background: none; color: var(--dim) }
.figure { text-align: right; font-variant-numeric: tabular-nums }
.bar { display: block; height: .6rem; min-width: 3px; border-radius: 2px; background: var(--hue) }
.prompt { --hue: CanvasText; font-weight: 600 }
.model { --hue: light-dark(#2563eb, #7aa7ff) }
.tool { --hue: light-dark(#047857, #4fd1a1) }
.subagent { --hue: light-dark(#7c3aed, #bb9cff) }
.event { --hue: light-dark(#a45a09, #f0b35a) }
.failed, .interrupted, .cancelled { --hue: light-dark(#c62828, #ff8a80) }
.replayed .bar { opacity: .45 }
@media (width < 40rem) { summary { grid-template-columns: minmax(0, 1fr) 3.6rem 3.6rem } .track { display: none } }
"""


def render_report(conversation: Conversation) -> str:
    steps = steps_of(conversation)
    span = max((step.end for step in steps), default=0)
    total = Ledger(conversation).total()
    title = _escape(conversation.title or "Conversation")
    facts = "".join(f"<div><dt>{name}</dt><dd>{value}</dd></div>" for name, value in _facts(steps, total, span))
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>{_STYLE}</style>
<h1>{title}</h1>
<p>{_escape(conversation.id)} · {_escape(conversation.project)} ·
{datetime.fromtimestamp(conversation.updated):%Y-%m-%d %H:%M}</p>
<dl>{facts}</dl>
{"".join(_row(step, span or 1) for step in steps)}</html>
"""


def _facts(steps: list[Step], total: Totals, span: float) -> Iterator[tuple[str, str]]:
    yield "Working time", _duration(span)
    yield "Cost", dollars(total.microcents)
    yield "Tokens in / out", f"{total.input_tokens:,} / {total.output_tokens:,}"
    for name, kind in (("Model turns", "model"), ("Tool calls", "tool"), ("Subagents", "subagent")):
        yield name, f"{sum(step.kind == kind for step in steps):,}"
    yield "Replayed", f"{sum(step.replayed for step in steps):,}"


def _row(step: Step, span: float) -> str:
    marks = [mark for mark in (step.status, "replayed" * step.replayed) if mark]
    depth = step.agent.count("/") + bool(step.agent) - (step.kind == "subagent")
    owner = step.agent.rpartition("/")[2] if step.kind != "subagent" else ""
    badges = "".join(f"<mark>{_escape(mark)}</mark>" for mark in (owner, *marks) if mark)
    seconds = step.end - step.start
    bar = f"margin-left: {step.start / span:.2%}; width: {seconds / span:.2%}"
    cost = dollars(None if step.charge.dollars is None else to_microcents(step.charge.dollars)) if step.charge else ""
    details = "".join(
        f"<h2>{name}</h2><pre>{_escape(shorten(_text(value), _LONGEST_TEXT))}</pre>"
        for name, value in step.details.items()
        if value
    )
    return (
        f'<details class="{_escape(" ".join([step.kind, *marks]))}"><summary>'
        f'<span class="what" style="padding-left: {1.4 * depth:g}rem"><b>{_escape(step.name)}</b>'
        f"{badges}{_escape(' '.join(step.gist[:300].split()))}</span>"
        f'<span class="track"><span class="bar" style="{bar}"></span></span>'
        f'<span class="figure">{_duration(seconds) if seconds else ""}</span><span class="figure">{cost}</span>'
        f"</summary>{details}</details>\n"
    )


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)


def _escape(text: str) -> str:
    return html.escape(plain(text))


def _duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:.1f} min"
