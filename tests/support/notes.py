"""Agents' own memories, written as the agents write them."""

from recalletta.agents.claude.notes import to_folder_name


def claude_folder(home, folder):
    return home / ".claude/projects" / to_folder_name(str(folder)) / "memory"


def claude_note(memory_folder, name, description, text, origin=None):
    """Write a topic file and its line in the index. Returns the file."""
    memory_folder.mkdir(parents=True, exist_ok=True)
    stamp = f"  originSessionId: {origin}\n" if origin else ""
    head = f"name: {name}\ndescription: {description}\nmetadata:\n  type: project\n{stamp}"
    (path := memory_folder / f"{name}.md").write_text(f"---\n{head}---\n\n{text}\n")
    with (memory_folder / "MEMORY.md").open("a") as index:
        index.write(f"- [{name}]({name}.md) — {description}\n")
    return path


def codex_group(home, title, text, *sources, applies_to=None, at="2026-03-14T10:00:00+00:00"):
    """Add a task group to Codex's handbook. Each source is a (folder, thread id)."""
    (path := home / ".codex/memories/MEMORY.md").parent.mkdir(parents=True, exist_ok=True)
    cited = "".join(
        f"- rollout_summaries/a.md (cwd={folder}, rollout_path=/r.jsonl, updated_at={at}, "
        f"thread_id={thread}, useful)\n"
        for folder, thread in sources
    )
    with path.open("a") as handbook:
        handbook.write(
            f"# Task Group: {title}\n\nscope: Some work.\n"
            f"applies_to: cwd={applies_to or sources[0][0]}; reuse_rule=safe here\n\n"
            f"## Task 1: Do it, success\n\n### rollout_summary_files\n\n{cited}\n"
            f"### keywords\n\n- one, two\n\n## Reusable knowledge\n\n- {text} [Task 1]\n\n"
        )
    return path
