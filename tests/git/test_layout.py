"""A config that is parsed without git means what it means to git."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recalletta.git import commands, layout

pytestmark = pytest.mark.slow

PIECES = ['[remote "origin"]', "[Core]", '[a "b.c"]', "url", "Key-1", " = ", "=", "x y", "\xe9"]


@given(st.lists(st.sampled_from([*PIECES, "\n", "\n", "\r\n", "\t", "#", '"', "\\"]), max_size=12))
def test_a_config_that_is_parsed_in_place_means_what_git_takes_it_to_mean(home, pieces):
    text = ('[remote "first"]\nurl = ' + "".join(pieces)).encode("latin-1")
    (home / "config").write_bytes(text)
    if (settings := layout.parse_plain_config(text)) is not None:
        listed = commands.run_or_raise(str(home), ["config", "--file=config", "--list", "-z"], 60)
        spaced = [
            (key, value.replace("\t", " ")) for key, value in layout.parse_config_list(listed)
        ]
        assert [(key, value.replace("\t", " ")) for key, value in settings] == spaced
