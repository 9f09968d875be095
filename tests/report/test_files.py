import os
from pathlib import Path

import pytest

from modsel import ModselError, Report

REPORT = Report("new", [])


def test_a_failed_export_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    (path := tmp_path / "table.md").write_text("old")

    def fill_the_disk(self, content):
        self.write_text(content[:1].decode())
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.raises(ModselError, match="No space left"):
        REPORT.to_markdown(path)
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_a_link_and_the_files_mode_are_kept(tmp_path):
    (path := tmp_path / "table.md").write_text("old")
    path.chmod(0o640)
    (link := tmp_path / "link.md").symlink_to(path)
    REPORT.to_markdown(link)
    assert link.is_symlink() and path.read_text() == "new\n" and path.stat().st_mode & 0o777 == 0o640
