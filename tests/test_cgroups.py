"""Control group limits, read from imitations of /proc and /sys."""

import math

import pytest

from kmcore._cgroups import cpu_quota, memory_quota

VERSION_2 = "30 23 0:26 / {base}/unified rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
VERSION_1 = (
    "31 23 0:27 {root} {base}/cpuset rw - cgroup cgroup rw,cpuset\n"
    "32 23 0:28 {root} {base}/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
    "33 23 0:29 {root} {base}/memory rw - cgroup cgroup rw,memory\n"
)


@pytest.fixture
def system(tmp_path):
    def build(cgroup, mounts, files, root="/"):
        mountinfo = "23 1 8:1 / / rw - ext4 /dev/sda1 rw\n" + mounts
        files = {"cgroup": cgroup, "mountinfo": mountinfo.format(base=tmp_path, root=root), **files}
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return cpu_quota(str(tmp_path)), memory_quota(str(tmp_path))

    return build


def test_a_system_without_control_groups_has_no_limits(tmp_path):
    assert cpu_quota(str(tmp_path)) == memory_quota(str(tmp_path)) == math.inf


def test_version_2_in_a_container(system):
    files = {"unified/cpu.max": "150000 100000\n", "unified/memory.max": "4096\n"}
    assert system("0::/\n", VERSION_2, files) == (1.5, 4096)


def test_version_2_takes_the_tightest_ancestor_and_ignores_siblings(system):
    files = {
        "unified/a/cpu.max": "200000 100000\n",
        "unified/a/memory.max": "max\n",
        "unified/a/b/cpu.max": "max 100000\n",
        "unified/a/b/memory.max": "1000\n",
        "unified/a/b/c/cpu.max": "400000 50000\n",
        "unified/a/b/c/memory.max": "2000\n",
        "unified/a/other/cpu.max": "1000 100000\n",
    }
    assert system("0::/a/b/c\n", VERSION_2, files) == (2, 1000)


@pytest.mark.parametrize(("root", "group"), [("/", "docker/abc/"), ("/docker/abc", "")])
def test_version_1_on_a_host_and_in_a_container(system, root, group):
    cgroup = "5:memory:/docker/abc/job\n4:cpu,cpuacct:/docker/abc/job\n3:cpuset:/\n0::/\n"
    files = {
        f"cpu/{group}cpu.cfs_quota_us": "-1\n",
        f"cpu/{group}cpu.cfs_period_us": "100000\n",
        f"cpu/{group}job/cpu.cfs_quota_us": "300000\n",
        f"cpu/{group}job/cpu.cfs_period_us": "100000\n",
        f"memory/{group}memory.limit_in_bytes": "8192\n",
    }
    assert system(cgroup, VERSION_1 + VERSION_2, files, root) == (3, 8192)
