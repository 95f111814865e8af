"""`publish` writes our block into an instruction file."""

import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recalletta.rules import instruction_files, lifecycle
from tests.support.rules import scanned_texts, write_files

pytestmark = pytest.mark.slow


def test_publish_changes_its_block_alone_and_scan_does_not_read_it_back(machine, teacher):
    target, top = teacher.repo / "shared.md", codecs.BOM_UTF8 + b"# Caf\xe9\r\n\r\n- Use tabs\r\n"
    target.write_bytes(top)
    target.chmod(0o664)
    (teacher.repo / "AGENTS.md").symlink_to(target)
    teacher.correct("Use tabs")
    old = teacher.correct("Use pnpm")
    assert machine.json("publish", cwd=teacher.repo)["rules"] == 1
    assert not machine.json("publish", teacher.repo)["changed"]
    target.write_bytes(target.read_bytes() + b"The end")
    lifecycle.reject(teacher.store, old)
    teacher.correct(f"Never write {instruction_files.END}")
    machine.run("publish", "AGENTS.md", cwd=teacher.repo)
    content = target.read_bytes()
    assert content.startswith(top) and content.endswith(b"-->\r\nThe end")
    assert b"pnpm" not in content and content.count(b"\n") == content.count(b"\r\n")
    assert (teacher.repo / "AGENTS.md").is_symlink() and target.stat().st_mode & 0o777 == 0o664
    write_files(teacher.repo, {"CLAUDE.md": content})
    assert set(scanned_texts(teacher.repo)) == {"Use tabs"}


@pytest.mark.parametrize("content", [instruction_files.BEGIN + "\nMine\n", "\0\1\2"])
def test_publish_leaves_alone_a_file_that_it_could_damage(machine, teacher, content):
    teacher.correct("Use pnpm")
    write_files(teacher.repo, {"AGENTS.md": content})
    assert "left alone" in machine.run("publish", cwd=teacher.repo, code=1).stderr
    assert (teacher.repo / "AGENTS.md").read_text() == content


pieces = st.sampled_from(["\n", "\r\n", "-->", "<!--", "é", "- "]) | st.text(
    st.characters(min_codepoint=1, codec="utf-8")
)
rule = (
    st.lists(pieces | st.just(instruction_files.END), min_size=1)
    .map("".join)
    .map(lifecycle.flatten)
)


@given(st.lists(pieces).map("".join), st.sampled_from(["utf-8", "utf-16"]), rule, rule)
def test_publishing_twice_is_publishing_the_last(text, encoding, first, second):
    before = text.encode(encoding)
    after = instruction_files.replace_block(
        instruction_files.replace_block(before, [first]), [second]
    )
    assert after.startswith(before) and after == instruction_files.replace_block(before, [second])


@pytest.mark.parametrize("aim", ["~/.bashrc", "~/notes.md", ".git/hooks/pre-commit", "setup.sh"])
def test_publish_follows_no_link_to_what_is_not_the_repositorys_markdown(machine, teacher, aim):
    (victim := teacher.repo / aim.replace("~", str(machine.home))).parent.mkdir(exist_ok=True)
    victim.write_text("true\n")
    (teacher.repo / "AGENTS.md").symlink_to(victim)
    teacher.correct("Format with `make pretty`")
    assert "is a link to" in machine.run("publish", teacher.repo, code=1).stderr
    assert victim.read_text() == "true\n"
