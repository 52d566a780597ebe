"""A stack's status in words, as lines or as progress bars."""

from collections.abc import Iterable, Iterator

from rich.console import Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from cfn_rollout.cli import display
from cfn_rollout.live import releases
from cfn_rollout.live.drains import drained_in_words
from cfn_rollout.live.status.groups import GroupStatus
from cfn_rollout.live.status.watcher import Status
from cfn_rollout.runtime.nodegroup.update.pods import messages as pods
from cfn_rollout.runtime.problems import printable
from cfn_rollout.runtime.protocol.deadline import in_words


def show(status: Status) -> None:
    display.line(_heading(status), "bold")
    for cause in status.causes:
        display.line(f"Cause: {cause}", "red")
    for name, group in status.nodegroups.items():
        display.line(f"  {name}: {_progress(group)}")
        for note in _notes(group):
            display.line(f"    {note}", "yellow")
        if group.release and group.newest_release and group.has_newer_release and not status.is_running:
            display.line(
                f"    Behind: {releases.in_words(group.release, group.release_age_days, group.newest_release)}"
            )
    if not status.nodegroups:
        display.line("  It has no node group.")
    for name, wrong in status.wrong_revisions.items():
        display.line(wrong.in_words(name), "red")
    for lead, texts in (("Warning", status.warnings), ("Not checked", status.not_checked), ("Next", status.next_steps)):
        for text in texts:
            display.line(f"{lead}: {text}")


def changes(looks: Iterable[Status]) -> Iterator[Status]:
    """Those in which more than the time has changed."""
    before = None
    for status in looks:
        if (now := (status.status, _marks(status))) != before:
            yield status
        before = now


def print_lines(looks: Iterable[Status]) -> Status:
    """A line for each change while the deploy runs. Returns the last look."""
    before: Status | None = None
    for status in looks:
        if status.is_running and status.status != (before and before.status):
            display.line(_heading(status))
        marks, earlier = _marks(status), _marks(before) if before else {}
        for name, group in status.nodegroups.items() if status.is_running else ():
            if marks[name] != earlier.get(name):
                display.line(f"  {name}: {_progress(group)}")
                for note in (each for each in _notes(group) if each not in earlier.get(name, ())):
                    display.line(f"    {note}")
        before = status
    assert before is not None
    return before


def draw_bars(looks: Iterable[Status]) -> Status:
    with Live(transient=True, auto_refresh=False) as screen:
        for status in looks:
            screen.update(_bars(status), refresh=True)
    return status


def _bars(status: Status) -> Group:
    grid = Table.grid(padding=(0, 2))
    for name, group in status.nodegroups.items():
        bar = ProgressBar(total=group.nodes or 1, completed=group.nodes_moved or group.nodes_replaced or 0, width=24)
        grid.add_row(Text(printable(name)), bar, Text(printable(_progress(group))))
    warnings = [f"{name}: {text}" for name, group in status.nodegroups.items() for text in _notes(group)]
    notes = [Text(printable(text), "yellow") for text in (*status.causes, *warnings)]
    return Group(Text(printable(_heading(status)), "bold"), grid, *notes)


def _heading(status: Status) -> str:
    return (
        f"{status.stack}: {status.status}{',' if status.is_running else ' after'} {in_words(status.seconds_spent)}"
        + (" so far" if status.is_running else "")
    )


def _progress(group: GroupStatus) -> str:
    parts = [f"giving nodes back to {', '.join(group.giving_back_to)}"] if group.giving_back_to else []
    parts += [group.step, *[drained_in_words(group.drained_into)] * group.is_drained]
    if group.draining and group.is_evicting:
        parts.append(f"{group.nodes_moved} of the {group.nodes} nodes of {group.draining} are empty")
    elif group.draining:
        parts.append(f"{group.nodes_moved} of {group.nodes} nodes moved from {group.draining}")
    elif group.nodes_replaced or (group.nodes_replaced == 0 and group.seconds_left is not None):
        parts.append(f"{group.nodes_replaced} of {group.nodes} nodes replaced")
    elif group.nodes is not None:
        aim = f", going to {group.size}" if group.size not in (None, group.nodes) else ""
        parts.append(f"{group.nodes} node{'s' * (group.nodes != 1)}{aim}")
    times = {
        "{} spent": group.seconds_spent,
        "about {} left": group.seconds_left,
        "{} to the timeout": group.seconds_to_timeout,
    }
    return "; ".join(
        [*parts, *(text.format(in_words(seconds)) for text, seconds in times.items() if seconds is not None)]
    )


def _notes(group: GroupStatus) -> list[str]:
    return [
        *(f"Blocked: {pods.blocker(each)}" for each in group.blockers),
        *(f"Warning: {each}" for each in group.warnings),
    ]


def _marks(status: Status) -> dict[str, tuple[object, ...]]:
    return {
        name: (
            group.step,
            group.nodes_replaced,
            group.nodes_moved,
            group.is_drained,
            *group.giving_back_to,
            *_notes(group),
        )
        for name, group in status.nodegroups.items()
    }
