# SPDX-License-Identifier: BSD-3-Clause
"""umsg list."""

import os
import socket

from harness import BUILD, LIMIT, NOBODY, program, require_root
from networks import home_of

PATIENT = ("--seconds", LIMIT)


def listed(lab, *words, **options):
    rows = lab.run(program("umsg"), "list", "--json", *words, **options).json()
    return {row["name"]: row for row in rows}


def socket_at(lab, path):
    bound = lab.cleanup.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
    bound.bind(os.fsencode(path))
    return bound


def test_each_state_is_told_apart(lab, release):
    assert listed(lab) == {} and lab.run(program("umsg"), "list").stdout == "no nodes\n"
    a, b = lab.memif_nodes(builds=(release.build, BUILD))
    b.open()
    (lab.runtime / "notes.sock").touch()
    rows = listed(lab, *PATIENT)
    assert [(name, row["state"], row["pid"], row["address"], row["endpoints"])
            for name, row in rows.items()] == [("a", "running", a.process.pid, a.ip, 0),
                                               ("b", "running", b.process.pid, b.ip, 1)]
    assert b.umsg("list", *PATIENT).wait().stdout.splitlines()[2].split()[:5] == [
        "b", "running", str(os.geteuid()), str(b.process.pid), b.ip]

    a.kill()
    b.process.pause()
    # As a node that has been stopped for so long that its backlog is full.
    socket_at(lab, lab.runtime / "c.sock").listen(0)
    socket_at(lab, lab.folder / "caller").connect(str(lab.runtime / "c.sock"))
    rows = listed(lab, "--seconds=1")
    assert [(row["state"], row["pid"]) for row in rows.values()] == [
        ("stale", None), ("silent", b.process.pid), ("silent", None)]
    b.process.resume()
    assert "broken_client" not in [problem["name"] for problem in b.stat()["problems"]]


def test_the_pid_follows_a_takeover(lab):
    a = lab.node("a", lab.memif(), "10.0.0.1/24")
    a.take_over()
    assert listed(lab, *PATIENT)["a"]["pid"] == a.process.pid
    a.process.pause()
    row = listed(lab, "--seconds=1")["a"]
    a.process.resume()
    assert (row["state"], row["pid"]) == ("silent", a.process.pid)


def test_a_folder_with_an_odd_name(lab):
    folder = lab.folder / os.fsdecode(b"\xff\x1b")
    folder.mkdir()
    socket_at(lab, folder / "a.sock")
    options = dict(env={"UMSG_RUNTIME_DIR": folder})
    assert listed(lab, **options)["a"]["socket"] == f"{lab.folder}/?\x1b/a.sock"
    assert lab.run(program("umsg"), "list", **options).stdout.endswith("/??/a.sock\n")


def test_the_default_folders_of_every_user(lab):
    require_root()
    home = home_of(lab, NOBODY)
    lab.node("roots", lab.memif(), "10.0.0.1/24")
    lab.node("users", f"memif:{home['cwd']}/wire", "10.0.0.2/24", **home)
    home["cwd"].chmod(0o755)
    # A /run and a /tmp of its own, in which umsg-7 is not named for its owner.
    script = f"""mount -t tmpfs none /run
        mkdir -p /run/umsg /run/new/tmp/umsg-{NOBODY[0]} /run/new/tmp/umsg-7 '/run/new{BUILD}'
        mount --bind {lab.runtime} /run/umsg
        mount --bind {home["cwd"]} /run/new/tmp/umsg-{NOBODY[0]}
        mount --bind {home["cwd"]} /run/new/tmp/umsg-7
        mount --bind '{BUILD}' '/run/new{BUILD}'
        mount --rbind /run/new/tmp /tmp
        exec "$@" """

    def states(*become):
        rows = lab.run("unshare", "--mount", "sh", "-ec", script, "-", *become, program("umsg"),
                       "list", "--json", *PATIENT, env={"UMSG_RUNTIME_DIR": ""}).json()
        return [(row["socket"], row["uid"], row["state"]) for row in rows]

    roots, users = ("/run/umsg/roots.sock", 0), (f"/tmp/umsg-{NOBODY[0]}/users.sock", NOBODY[0])
    assert states() == [(*roots, "running"), (*users, "running")]
    assert states("setpriv", f"--reuid={NOBODY[0]}", f"--regid={NOBODY[1]}", "--clear-groups") == [
        (*roots, "denied"), (*users, "running")]
