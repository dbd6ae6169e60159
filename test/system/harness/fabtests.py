# SPDX-License-Identifier: BSD-3-Clause
"""libfabric's fabtests: built from a checkout, and run between two nodes."""

import re
import subprocess

from .build import BUILD
from .mpi import PROVIDER
from .process import wait_until

SERVER, CLIENT = "10.0.0.1", "10.0.0.2"

# Patterns of the commands that cannot apply, and why.
UNFIT = {
    r"fi_msg|-e msg|fi_cm_data|^fi_shared_ctx": "connected endpoints or shared contexts",
    r"dgram": "unreliable endpoints",
    r"trigger|deferred_wq": "triggered operations",
    r"scalable_ep": "scalable endpoints",
    r"shared_av": "named address vectors",
    r"fi_poll": "poll sets",
}

# Beside the lists of the checkout's runfabtests.sh. One whose program it lacks is left out.
MORE_PAIRS = [
    "fi_rdm -F fi_sockaddr_in6",
    "fi_rdm_pingpong -I 5 -c sread",
    "fi_rdm_pingpong -I 5 -c fd",
    "fi_rdm_tagged_bw -I 5 -c fd",
    "fi_rdm_multi_client -C 3 -I 5 -R",
    "fi_rdm_multi_domain -c 3",
    "fi_multi_recv -e rdm -I 200 -M -v",
    "fi_rma_bw -e rdm -o write -I 5 -v",
    "fi_rma_bw -e rdm -o read -I 5 -v",
    "fi_rma_pingpong -e rdm -o writedata -I 5",
    "fi_rdm_atomic -I 5 -o all -t counter",
    "fi_ubertest",
]
MORE_SINGLES = ["fi_loopback"]
# It waits in one domain for what only another can serve, and does not ask for automatic progress.
ENVIRONMENT = {"fi_rdm_multi_domain": {"FI_UMSG_AUTO_PROGRESS": 1}}

# What fi_ubertest is to combine. FT_TEST_UNIT checks every byte.
UBERTEST = [
    {"test_class": "FT_CAP_MSG, FT_CAP_TAGGED",
     "class_function": "FT_FUNC_SENDV, FT_FUNC_SENDMSG, FT_FUNC_INJECTDATA, FT_FUNC_SENDDATA"},
    {"test_class": "FT_CAP_RMA",
     "class_function": "FT_FUNC_WRITEV, FT_FUNC_WRITEMSG, FT_FUNC_INJECT_WRITEDATA, FT_FUNC_READV, "
                       "FT_FUNC_READMSG"},
    {"test_class": "FT_CAP_ATOMIC", "op": "FI_SUM", "datatype": "FI_INT32, FI_DOUBLE",
     "class_function": "FT_FUNC_ATOMICV, FT_FUNC_ATOMICMSG, FT_FUNC_INJECT_ATOMIC, "
                       "FT_FUNC_FETCH_ATOMICV, FT_FUNC_FETCH_ATOMICMSG"},
    {"test_class": "FT_CAP_ATOMIC", "op": "FI_CSWAP", "datatype": "FI_UINT64",
     "class_function": "FT_FUNC_COMPARE_ATOMICV, FT_FUNC_COMPARE_ATOMICMSG"},
    {"test_class": "FT_CAP_MSG", "class_function": "FT_FUNC_SEND", "comp_type": "FT_COMP_CNTR",
     "progress": "FI_PROGRESS_AUTO"},
]
UBERTEST_USUAL = {"test_type": "FT_TEST_UNIT", "ep_type": "FI_EP_RDM", "comp_type": "FT_COMP_QUEUE",
                  "progress": "FI_PROGRESS_MANUAL", "test_flags": "FT_FLAG_QUICKTEST"}

# What configure would find on Linux, with no accelerators.
CONFIG = ["_GNU_SOURCE", "HAVE_EPOLL 1", "HAVE_CLOCK_GETTIME 1", "HAVE___INT128 1",
          'PACKAGE_VERSION "fabtests"']


def write_ubertest(path):
    path.write_text("".join(
        "{\nprov_name: umsg,\n" +
        "".join(f"{name}: [ {values}, ],\n" for name, values in (UBERTEST_USUAL | group).items()) +
        "},\n" for group in UBERTEST))
    return path


class Fabtests:
    """The programs take the checkout's headers, and the libfabric in `library` or the system's."""

    def __init__(self, checkout, library=None):
        self.top = checkout.resolve() / "fabtests"
        self.folder = BUILD / "fabtests" / re.sub(r"\W+", "-", f"{self.top} {library}").strip("-")
        self.link = [f"-L{library}", f"-Wl,-rpath,{library}"] if library else []
        makefile = (self.top / "Makefile.am").read_text().replace("\\\n", " ")
        self.variables = dict(re.findall(r"^(\w+) = (.*)$", makefile, re.MULTILINE))
        self.script = (self.top / "scripts/runfabtests.sh").read_text()

    def sources(self, target):
        """Its C files by Makefile.am; none if the checkout has no such target."""
        words = "".join(value for name, value in self.variables.items()
                        if re.fullmatch(rf"([a-z]+_)?{target}_SOURCES", name))
        return re.findall(r"\S+\.c\b",
                          re.sub(r"\$\((\w+)\)", lambda name: self.variables[name[1]], words))

    def listed(self, *lists):
        return [command for name in lists for command in re.findall(
            r'"(.*)"', re.search(rf"^{name}_tests=\((.*?)^\)", self.script, re.M | re.S)[1])]

    def commands(self):
        """Each command, and whether it takes a server and a client."""
        found = dict.fromkeys(self.listed("unit") + MORE_SINGLES, False)
        found |= dict.fromkeys(self.listed("functional", "short") + MORE_PAIRS, True)
        return {command: paired for command, paired in found.items()
                if self.sources(command.split()[0])}

    def compiled(self, source):
        target = self.folder / f"{source.replace('/', '-')}.o"
        if not target.exists() or target.stat().st_mtime < (self.top / source).stat().st_mtime:
            subprocess.run(["cc", "-w", "-O1", "-g", "-c", self.top / source, "-o", target,
                            "-include", self.folder / "config.h", f"-I{self.folder}",
                            f"-I{self.top}/include", f"-I{self.top.parent}/include"], check=True)
        return target

    def program(self, name):
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "config.h").write_text("".join(f"#define {line}\n" for line in CONFIG))
        objects = map(self.compiled, self.sources(name) + self.sources("libfabtests_la"))
        subprocess.run(["cc", "-o", self.folder / name, *objects, *self.link, "-l:libfabric.so.1",
                        "-lm"], check=True)
        return self.folder / name

    def run(self, lab, command, paired, timeout):
        """Raises AssertionError unless every side exits with 0."""
        name, *args = command.replace("SERVER_ADDR", SERVER).replace("GOOD_ADDR", CLIENT).split()
        argv = [self.program(name), *args, "-p", "umsg"]
        server_args, client_args = [], []
        if name == "fi_ubertest":
            argv = argv[:1]
            server_args, client_args = ["-x"], ["-u", write_ubertest(lab.folder / "ubertest")]
        server_ip, client_ip = ("fd00::1", "fd00::2") if "in6" in command else (SERVER, CLIENT)
        # The programs also meet over TCP, at the same addresses.
        host, wire = lab.host(), lab.memif()
        for ip in (server_ip, client_ip):
            host.ip(f"addr add {ip} dev lo")
        a, b = (lab.node(node, wire, f"{ip}/{64 if ':' in ip else 24}")
                for node, ip in (("a", server_ip), ("b", client_ip)))
        a.wait_for_link()

        def start(node, *more):
            return host.start(*argv, *more,
                              env=PROVIDER | ENVIRONMENT.get(name, {}) | {"UMSG_NODE": node.name})

        if not paired:
            start(a).wait(timeout=timeout)
            return
        server = start(a, *server_args, "-s", server_ip)
        wait_until(lambda: server.status is not None or host.run("ss", "-Hltn").stdout or
                   any(end["address"].endswith(":9228") for end in a.stat()["endpoints"]),
                   "the server to listen", timeout)
        client = start(b, *client_args, "-s", client_ip, server_ip).wait(timeout=timeout)
        server.wait(timeout=timeout)
        if name == "fi_ubertest":
            counts = dict(re.findall(r"^(\w+)\s*: (\d+)$", client.stdout, re.MULTILINE))
            assert counts.pop("Success") != "0" and set(counts.values()) == {"0"}, counts
