"""The order in which `init` reads a large history: this project first, and the newest first.

What is stored of a fork, a subagent or a plan's session depends on its parent's being there. So
related transcripts form a family, which is read together and in the usual order, oldest first.
"""

import os
from collections.abc import Hashable, Sequence
from functools import cache, partial
from pathlib import Path

from recalletta import agents, files, git
from recalletta.capture import previews
from recalletta.capture.discovery import Job
from recalletta.capture.previews import Opening
from recalletta.worker_pool import WorkerPool

_TASK_FILES = 250


def is_in_project(project: Path, folder: str) -> bool:
    """Return whether a folder lies in a project's folder or in one of its worktrees."""
    if not os.path.isabs(folder):
        return False
    roots = git.equivalent_folders(files.canonical(project))
    places = git.equivalent_folders(files.canonical(folder))
    return any(files.is_within(place, root) for place in places for root in roots)


def sort_nearest_first(jobs: Sequence[Job], project: Path, pool: WorkerPool | None) -> list[Job]:
    """Return the jobs by family: those with a session in the project first, and the newest first."""
    openings = _read_all_openings(jobs, pool)
    holds_folder = cache(partial(is_in_project, project))

    def is_near(number: int) -> bool:
        """Return whether a transcript names a folder in the project, or else is filed under it."""
        agent, path, _ = jobs[number]
        if folder := openings[number].folder:
            return holds_folder(folder)
        return bool(agent and agent.transcripts.is_filed_under(Path(path), str(project)))

    def rank(family: list[int]) -> tuple[bool, int]:
        """Return whether a family has a session in the project, and when it last changed."""
        return any(map(is_near, family)), max(openings[number].modified for number in family)

    families = sorted(_group_relatives(openings), key=rank, reverse=True)
    return [jobs[number] for family in families for number in family]


def _group_relatives(openings: list[Opening]) -> list[list[int]]:
    """Return the numbers of the openings in groups, each joined by shared links and in order."""
    leaders = list(range(len(openings)))
    first_with_link: dict[Hashable, int] = {}

    def find_leader(number: int) -> int:
        """Return the number that stands for an opening's group, and shorten the way to it."""
        while leaders[number] != number:
            leaders[number] = leaders[leaders[number]]
            number = leaders[number]
        return number

    for number, opening in enumerate(openings):
        for link in opening.links:
            leaders[find_leader(number)] = find_leader(first_with_link.setdefault(link, number))
    groups: dict[int, list[int]] = {}
    for number in range(len(openings)):
        groups.setdefault(find_leader(number), []).append(number)
    return list(groups.values())


def _read_all_openings(jobs: Sequence[Job], pool: WorkerPool | None) -> list[Opening]:
    """Return the opening of each job's transcript, read by the workers if there are any."""
    named = [(agent.name if agent else "", path) for agent, path, _ in jobs]
    tasks = [named[start : start + _TASK_FILES] for start in range(0, len(named), _TASK_FILES)]
    futures = [pool.submit(_read_openings, task) if pool else None for task in tasks]
    return [
        opening
        for task, future in zip(tasks, futures, strict=True)
        for opening in (future and future.result()) or _read_openings(task)
    ]


def _read_openings(named: list[tuple[str, str]]) -> list[Opening]:
    """Return the opening of each transcript, which is given by its agent's name and its path."""
    return [previews.read_opening(agents.AGENTS[agent], path) for agent, path in named]
