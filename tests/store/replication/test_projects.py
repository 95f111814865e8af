"""One codebase is one project on every machine, and two are two."""

import pytest
from msgspec.structs import replace

from recalletta import config
from recalletta.errors import RecallettaError
from recalletta.store import projects
from recalletta.store.projects import edit


def used(replica, name, remote=True):
    project = replica.project(name, remote)
    replica.say(f"{replica.folder.name} in {name}", "Hello", project)
    return project


def merge(replica, source, target):
    projects.merge(replica.store, *(projects.get(replica.store, p.id) for p in (source, target)))


def only_project(fleet):
    agreed = fleet.agreed()
    (project,) = agreed["projects"]
    assert {session.project for session in agreed["sessions"]} == {project[0]}
    return projects.get(fleet.replicas[0].store, project[0])


def test_a_new_clone_keeps_the_name_and_isolation_that_the_project_was_given(fleet, ann, ben):
    project = edit.rename(ben.store, used(ben, "shop"), "store")
    projects.save(ben.store, replace(project, isolated=True))
    used(ann, "shop")
    project = only_project(fleet)
    assert (project.name, project.isolated) == ("store", True)
    projects.save(ann.store, replace(project, isolated=False))
    assert not only_project(fleet).isolated


def test_a_pulled_project_is_recognised_when_it_is_cloned_here(fleet, ann, ben):
    first = used(ann, "shop", remote=False)
    used(ann, "shop")
    fleet.sync()
    assert used(ben, "shop").id == first.id == only_project(fleet).id


def test_folders_that_get_one_remote_later_become_one_project(fleet, ann, ben):
    for replica in (ann, ben):
        replica.write("notes.md", replica.folder.name, used(replica, "shop", remote=False))
    assert len(fleet.agreed()["projects"]) == 2
    for replica in (ann, ben):
        used(replica, "shop")
    assert only_project(fleet).name == "acme/shop"
    assert len(ann.entries()) == 2


def test_a_repository_taught_before_any_clone_joins_the_clone_on_another_machine(fleet, ann, ben):
    ann.write("notes.md", "Taught", projects.create_expected(ann.store, "acme/shop"))
    clone = used(ben, "shop")
    assert only_project(fleet).id == ben.entries()["notes.md"].project == clone.id


def test_two_projects_with_one_name_stay_two_and_nobody_renames_them(fleet, ann, ben):
    low, high = sorted(used(replica, "notes", remote=False).id for replica in (ann, ben))
    names = {project[0]: project[1] for project in fleet.agreed()["projects"]}
    assert names == {low: "notes", high: f"notes-{high[:6]}"}
    assert {c["name"] for c in fleet.hub.uploads if c["kind"] == "project"} == {"notes"}


@pytest.mark.parametrize("theirs", [("blog", "shop"), ("shop", "wiki"), ("blog", "wiki")])
def test_merges_that_cross_end_in_one_project_that_can_be_merged_again(fleet, ann, ben, theirs):
    known = {name: used(ann, name) for name in {"shop", "blog", *theirs}}
    fleet.sync()
    merge(ann, known["shop"], known["blog"])
    merge(ben, *map(known.get, theirs))
    survivor = only_project(fleet)
    for name in ("docs", "site"):
        merge(ann, survivor, used(ann, name))
        survivor = only_project(fleet)
        assert survivor.name == f"acme/{name}"


def test_a_project_that_was_isolated_while_another_machine_merged_it_stays_so(fleet, ann, ben):
    shop, blog = used(ann, "shop"), used(ann, "blog")
    fleet.sync()
    merge(ann, shop, blog)
    projects.save(ben.store, replace(projects.get(ben.store, shop.id), isolated=True))
    assert only_project(fleet).isolated


def test_the_path_of_another_machine_claims_no_folder_here(fleet, ann, ben):
    used(ann, "notes", remote=False)
    fleet.sync()
    assert (
        projects.find_for_folder(
            ben.store, projects.inspect_folder(config.load(), str(ann.work / "notes"))
        )
        is None
    )
    assert projects.all_local_folders(ben.store) == set()


def test_a_remote_cannot_be_taken_from_a_project_that_syncs(ann):
    used(ann, "shop", remote=False)
    used(ann, "shop")
    with pytest.raises(RecallettaError, match="is the project acme/shop"):
        edit.link(ann.store, config.load(), used(ann, "blog"), "example.com/acme/shop")
