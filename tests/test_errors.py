import json
from importlib import metadata

import pytest

from judge.errors import MissingExtra

GIT = {"vcs": "git", "commit_id": "abc"}


@pytest.mark.parametrize(
    ("origin", "target"),
    [
        ({"url": "https://x.test/j", "vcs_info": GIT}, "judge[math] @ git+https://x.test/j@abc"),
        ({"url": "file:///j.whl", "archive_info": {}}, "judge[math] @ file:///j.whl"),
        ({"url": "file:///j", "dir_info": {}}, ".[math]"),
        (None, ".[math]"),
    ],
)
def test_an_extra_is_added_from_where_judge_came(origin, target, tmp_path, monkeypatch):
    if origin:
        (tmp_path / "direct_url.json").write_text(json.dumps(origin))
    monkeypatch.setattr(metadata, "distribution", lambda _: metadata.PathDistribution(tmp_path))
    assert str(MissingExtra("this", "math")).endswith(f"pip install '{target}'")
