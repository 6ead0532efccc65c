from types import SimpleNamespace

import pytest

from ordsdr.core import memory
from ordsdr.errors import TooLargeError

GB = 10**9
V1 = "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file", 2**63 - 4096
V2 = "memory.max", "memory.current", "inactive_file", "max"


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """A host with 64 GB free, whose control groups are files under the returned folder."""
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=64 * GB))
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("membership", "files", "limited", "unlimited"),
    [
        ("0::/", V2, ".", None),
        ("0::/pod/job", V2, "pod", "pod/job"),
        ("5:cpu,cpuacct:/\n4:memory:/pod/job\n0::/", V1, "memory/pod/job", "memory"),
        ("4:memory:/docker/hidden", V1, "memory", None),
    ],
)
def test_the_tightest_container_limit_holds_and_cached_files_count_as_free(
    machine, membership, files, limited, unlimited
):
    (machine / "membership").write_text(membership)
    limit, usage, cache, none = files
    for group, most in [(limited, 4 * GB), (unlimited, none)][: 1 + bool(unlimited)]:
        (machine / group).mkdir(parents=True, exist_ok=True)
        (machine / group / limit).write_text(f"{most}\n")
        (machine / group / usage).write_text(f"{3 * GB}\n")
        (machine / group / "memory.stat").write_text(f"anon 7\n{cache} {GB}\n")

    memory.require_memory(1.9 * GB / 8, "A job", "Do less.")
    with pytest.raises(TooLargeError, match=r"2\.1 GB of memory, and 2\.0 GB is free\. Do less"):
        memory.require_memory(2.1 * GB / 8, "A job", "Do less.")


def test_without_control_groups_the_machine_sets_the_limit(machine):
    assert memory.free_memory() == 64 * GB
