import os
from types import SimpleNamespace

import pytest

from wayforward.errors import WayforwardError
from wayforward.files import atomic
from wayforward.files.atomic import replacing


def test_an_interrupted_write_keeps_the_old_file_and_leaves_nothing_else(tmp_path):
    (path := tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


@pytest.mark.skipif(os.name != "posix", reason="Needs POSIX links and modes.")
def test_a_link_is_followed_and_the_mode_is_kept(tmp_path):
    (real := tmp_path / "real").write_text("old")
    real.chmod(0o600)
    (link := tmp_path / "link").symlink_to(real)
    with replacing(link) as temporary:
        temporary.write_text("new")
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (True, "new", 0o600)


@pytest.mark.parametrize(("name", "message"), [(".", "it is a folder"), ("no/such", "there is no folder")])
def test_a_place_that_cannot_be_written_is_named(tmp_path, name, message):
    with pytest.raises(WayforwardError, match=message), replacing(tmp_path / name):
        pass


@pytest.mark.skipif(os.name != "posix", reason="Needs named pipes.")
def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(WayforwardError, match="not a regular file"), replacing(pipe):
        pass
    assert pipe.is_fifo()


@pytest.mark.skipif(os.name != "posix", reason="Needs POSIX modes.")
@pytest.mark.parametrize(
    ("before", "umask", "during", "after"),
    [(0o640, 0, 0o600, 0o640), (0o400, 0o022, 0o600, 0o400), (None, 0o027, 0o640, 0o640)],
)
def test_others_can_read_no_more_while_it_is_written(tmp_path, before, umask, during, after):
    path, usual = tmp_path / "out", os.umask(umask)
    try:
        if before is not None:
            path.touch(before)
        with replacing(path) as temporary:
            temporary.write_text("new")
            assert temporary.stat().st_mode & 0o777 == during
    finally:
        os.umask(usual)
    assert path.stat().st_mode & 0o777 == after


@pytest.mark.skipif(os.name != "posix", reason="Needs POSIX groups.")
@pytest.mark.parametrize(("is_member", "mode"), [(True, 0o660), (False, 0o600)])
def test_a_groups_access_does_not_pass_to_another(tmp_path, monkeypatch, is_member, mode):
    def chown(path, group):
        asked.append(group)
        if not is_member:
            raise PermissionError

    (path := tmp_path / "out").touch()
    asked, other = [], path.stat().st_gid + 1
    monkeypatch.setattr(atomic.shutil, "chown", chown)
    atomic._give_access(path, like=SimpleNamespace(st_mode=0o660, st_gid=other))
    assert (asked, path.stat().st_mode & 0o777) == ([other], mode)
