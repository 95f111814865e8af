"""`kb import` and `kb export`."""

import os

from tests.support.commands import data, refused, run


def texts(*shelf):
    listed = data("kb", "list", *shelf)
    return {entry["path"]: data("kb", "show", entry["id"])["text"] for entry in listed}


def test_import_reads_files_as_people_save_them_and_names_what_it_skips(shop, home):
    notes = home / "notes"
    (notes / "sub/.git").mkdir(parents=True)
    (home / "private.md").write_text("not for import")
    (notes / "link.md").symlink_to(home / "private.md")
    (notes / "loop").symlink_to(notes)
    os.mkfifo(notes / "pipe.md")
    saved = {
        "bom.md": "\ufeffcafé\r\nsoup\r\n".encode(),
        "sub/wide.MD": "café\r\nsoup".encode("utf-16"),
        "sub/long.markdown": "\n\ncafé\nsoup\n\n".encode(),
        "sub/long.md": b"one path twice",
        "latin.md": b"caf\xe9",
        "empty.md": b"",
        "why?.md": b"text",
        "logo.png": b"\x89PNG",
    }
    for name, content in saved.items():
        (notes / name).write_bytes(content)

    first = data("kb", "import", notes)
    assert texts() == dict.fromkeys(["bom.md", "sub/long.md", "sub/wide.md"], "café\nsoup")
    skipped = {"link.md", "loop", "pipe.md", "sub/.git", *list(saved)[3:]}
    assert {skip["path"] for skip in first["skipped"]} == skipped
    assert data("kb", "import", notes) == first | {"written": [], "unchanged": first["written"]}

    (notes / "bom.md").write_text("tea")
    assert "Skipped latin.md: " in run("kb", "import", notes).stderr
    assert [version["text"] for version in data("kb", "history", "bom")] == ["tea", "café\nsoup"]
    assert "no Markdown" in refused("kb", "import", notes / "sub/.git")


def test_export_then_import_gives_the_same_entries(shop, blog, home):
    wanted = {
        "README.md": "    code\n\ttab",
        "a.md": "---\nk: v\n---\n# T",
        "a/部署.md": "x  \ny",
        "v1.2.md": "z",
    }
    for path, text in wanted.items():
        run("kb", "add", path, stdin=text)
    assert sorted(data("kb", "export", home / "out")["written"]) == sorted(wanted)
    assert data("kb", "import", home / "out")["written"] == []
    run("kb", "import", home / "out", "-r", blog)
    assert texts("-r", blog) == wanted


def test_export_stays_in_its_folder_and_destroys_no_text(shop, home, machine):
    for path in ("edited", "stale", "linked/x", "leaf"):
        run("kb", "add", path, "old")
    run("kb", "edit", "stale", "new")
    out, elsewhere = home / "out", home / "elsewhere"
    out.mkdir(), elsewhere.mkdir()
    (out / "linked").symlink_to(elsewhere)
    (out / "leaf.md").symlink_to(elsewhere / "leaf.md")
    (out / "edited.md").write_text("mine")
    (out / "stale.md").write_text("old\n")

    report = machine.json("kb", "export", out, cwd=shop, code=1)
    assert {skip["path"] for skip in report["skipped"]} == {"edited.md", "linked/x.md", "leaf.md"}
    assert [(out / name).read_text() for name in ("edited.md", "stale.md")] == ["mine", "new\n"]
    assert not any(elsewhere.iterdir())
