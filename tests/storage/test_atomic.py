"""A file that is written over keeps its permissions, and a failure leaves it as it was."""

import os
import stat

import pytest

from genclass.storage.atomic import replacing

pytestmark = pytest.mark.skipif(os.name != "posix", reason="reads modes and groups")


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def shared(tmp_path):
    """A file of another group than new files get."""
    path = tmp_path / "model.nc"
    path.write_text("old")
    groups = {4242} if os.geteuid() == 0 else set(os.getgroups()) - {path.stat().st_gid}
    if not groups:
        pytest.skip("the user has one group")
    os.chown(path, -1, groups.pop())
    path.chmod(0o640)
    os.utime(path, (0, 0))
    return path


def test_mode_and_group_are_kept(shared):
    group = shared.stat().st_gid
    with replacing(shared) as draft:
        assert (draft.parent, mode(draft)) == (shared.parent, 0o640)
        draft.write_text("new")
    assert (shared.read_text(), mode(shared), shared.stat().st_gid) == ("new", 0o640, group)
    assert shared.stat().st_mtime > 0


def test_another_group_does_not_gain_the_rights(shared, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "chown", refuse)
    with replacing(shared) as draft:
        draft.write_text("new")
    assert mode(shared) == 0o600


def test_a_new_file_has_the_usual_mode_and_a_failure_leaves_nothing(tmp_path):
    (tmp_path / "usual").touch()
    with replacing(tmp_path / "new") as draft:
        draft.write_text("new")
    assert mode(tmp_path / "new") == mode(tmp_path / "usual")
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "new"):
        raise KeyboardInterrupt
    assert sorted(os.listdir(tmp_path)) == ["new", "usual"]
    assert (tmp_path / "new").read_text() == "new"
