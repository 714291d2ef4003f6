"""The user's own links are followed. Those that a repository or a run could have made are not."""

import os
from types import SimpleNamespace

import pytest

from runbell.base.errors import BadInput
from runbell.library.included import find_included
from tests.support import write


@pytest.fixture
def places(user, monkeypatch):
    monkeypatch.setenv("HOME", str(user.user_home))
    own, shared, dotfiles = user.home / "prompts", user.user_home / "shared", user.user_home / "dotfiles"
    own.mkdir()
    shared.mkdir()
    write(dotfiles / "review.md", "Review.")
    private = write(user.user_home / ".aws" / "credentials", "private")

    def read(name):
        return find_included(name, user.project, [own, shared], is_prompt=True).path.read_text()

    return SimpleNamespace(own=own, shared=shared, dotfiles=dotfiles, private=private, read=read)


def test_a_linked_file_or_folder_in_the_homes_prompts_is_read(places, user):
    (places.own / "a.md").symlink_to("../../dotfiles/review.md")
    (places.own / "folder").symlink_to(places.dotfiles)
    (user.user_home / "dots").symlink_to(places.dotfiles)
    (places.own / "b.md").symlink_to(user.user_home / "dots" / "review.md")
    names = ("a.md", "folder/review.md", "b.md", str(places.own / "a.md"))
    assert [places.read(name) for name in names] == ["Review."] * 4


def test_a_run_is_given_the_linked_prompt(places, offline_user):
    (offline_user.bin / "codex").symlink_to(offline_user.bin / "cat")
    (places.own / "a.md").symlink_to(places.dotfiles / "review.md")
    offline_user.save("a", "", engine="codex", prompt_file="a.md")
    assert offline_user.json("run", "a", "--dry-run")["prompt"] == "Review."


def test_a_link_that_someone_else_could_have_made_is_refused(places, user):
    (places.dotfiles / "planted.md").symlink_to(places.private)
    (places.dotfiles / "swapped").symlink_to(places.private.parent)
    (places.own / "file.md").symlink_to(places.dotfiles / "planted.md")
    (places.own / "folder").symlink_to(places.dotfiles)
    (places.own / "deep.md").symlink_to(places.dotfiles / "swapped" / "credentials")
    (places.own / "clone" / ".git").mkdir(parents=True)
    for link in (places.own / "clone/pulled.md", places.shared / "shared.md", user.project / "project.md"):
        link.symlink_to(places.private)
    (places.own / "keys.md").symlink_to(write(user.home / "env", "A=private"))
    names = "file.md folder/planted.md deep.md clone/pulled.md shared.md project.md keys.md"
    for name in names.split():
        with pytest.raises(BadInput, match="leads out"):
            places.read(name)


def test_two_dots_lead_out_of_the_homes_prompts_no_more_than_before(places, user):
    (places.own / "folder").symlink_to(places.dotfiles)
    diary = write(user.user_home / "diary.md", "private")
    for name in (os.path.relpath(diary, places.own), "folder/../diary.md"):
        with pytest.raises(BadInput, match="leads out"):
            places.read(name)


def test_a_prompts_folder_that_is_itself_a_link_holds_a_repositorys_links(places):
    places.own.rmdir()
    places.own.symlink_to(places.dotfiles)
    (places.dotfiles / "planted.md").symlink_to(places.private)
    assert places.read("review.md") == "Review."
    with pytest.raises(BadInput, match="leads out"):
        places.read("planted.md")


def test_a_file_of_secrets_is_not_sent_even_through_the_users_own_link(places, user):
    (places.own / "a.md").symlink_to(write(user.user_home / ".ssh" / "config"))
    with pytest.raises(BadInput, match="holds secrets"):
        places.read("a.md")


def test_a_link_from_one_prompt_folder_into_another_is_read(places):
    (places.shared / "a.md").symlink_to(write(places.own / "other.md", "Other."))
    assert places.read("a.md") == "Other."
