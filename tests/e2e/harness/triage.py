"""What the tests of rtdump triage share."""

import json
import shutil

import pytest

from harness.program import ROOT

ASSERT_LOG = "Assert failure(PID 21 [0x00000015], Thread: 34 [0x0022]): count > 0\n    File: /src/vm/list.h:12\n"


@pytest.fixture
def private_cache(tmp_path, monkeypatch):
    """rtdump's cache for one test. Nothing of the user's, neither a token nor a proxy, reaches the program."""
    folder = tmp_path.with_name(f"{tmp_path.name}-cache")
    monkeypatch.setenv("RTDUMP_CACHE", str(folder))
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.delenv("HELIX_ACCESS_TOKEN", raising=False)
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


def committed(name):
    return ROOT / "fixtures" / "dumps" / name / "core.zst"


def assert_log(expression, pid=21):
    return ASSERT_LOG.replace("count > 0", expression).replace("PID 21", f"PID {pid}")


def triage(rtdump, *arguments, status=1, **options):
    result = rtdump.run("triage", "--json", *arguments, **options)
    assert result.returncode == status, result.stderr + result.stdout
    return json.loads(result.stdout)


def bucket_members(report):
    return sorted(bucket["work_items"] for bucket in report["buckets"])
