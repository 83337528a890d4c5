"""Everyday programs give the same output and status traced and untraced."""

import sys

import pytest

from harness import PROGRAMS, ROOT, ci, ci_case

MAKEFILE = r"""all:\n\tg++ -O1 main.cpp -o main\n\t./main\n"""
SCRIPTS = {
    "bash": """
        exec 3> >(sort -r); for i in {1..20}; do echo "$(echo $i | tr 0-9 a-j)" >&3; done
        exec 3>&-; wait $!; ls /proc/self/fd; trap 'echo caught' USR1; kill -USR1 $$; exit 3""",
    "git": """
        export GIT_{AUTHOR,COMMITTER}_{NAME=A,EMAIL=a@example.org,DATE=2020-01-01T00:00:00Z}
        export GIT_CONFIG_GLOBAL=/dev/null
        git init -q -b main . && seq 1000 >file && git add file && git commit -qm one &&
        git gc -q && git log --stat && git fsck""",
    "make": f"""
        printf '{MAKEFILE}' >Makefile
        printf '#include <cstdio>\\nint main() {{ std::puts("built"); }}' >main.cpp
        make -j2""",
    "perl": f"perl '{PROGRAMS}/workloads/records.pl' 2",
    "java": """
        echo 'class A { public static void main(String[] a) { System.out.println(42); } }' >A.java
        java A.java""",
}


@pytest.mark.parametrize("mode", ["auto", "exact"])
@pytest.mark.parametrize("name", [ci_case(name) if name == "java" else name for name in SCRIPTS])
def test_same_output_and_status(tracer, name, mode):
    command = ["bash", "-c", f"cd $(mktemp -d -p .)\n{SCRIPTS[name]}"]
    plain = tracer.untraced(*command).expect(3 if name == "bash" else 0)
    traced = tracer.preload(*command, mode=mode)
    assert plain.stdout
    assert (traced.status, traced.stdout, traced.stderr) == (
        plain.status,
        plain.stdout,
        plain.stderr,
    )
    assert tracer.report(traced.folder, "--top", 1).complete


@ci
def test_cpython_suite(tracer, scale):
    modules = scale(["test_fcntl", "test_mmap"], [])
    script = ROOT / "scripts" / "compare-cpython"
    result = tracer.untraced(sys.executable, script, *modules, timeout=scale(180, 3600))
    assert "0 differ" in result.expect(0).stdout
