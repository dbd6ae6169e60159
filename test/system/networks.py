# SPDX-License-Identifier: BSD-3-Clause
"""Networks beyond the lab's ready-made ones, and settings for their nodes."""

import os

from harness import BUILD, CPUS

TWO_ENGINES = ("--lcores", ",".join([str(CPUS[0])] * 2))
FOUR_ENGINES = "--lcores", ",".join(str(CPUS[i % len(CPUS)]) for i in range(4))
ONE, TWO = "1f" * 32, "2e" * 32
HOSTS = """
127.0.1.1 beta
10.0.0.2 beta beta.example
fd00::2 six beta
10.0.0.4 four
"""


def routed(lab, near_mtu, far_mtu, *args, dev="eth0"):
    """a, 10.0.0.1 -- a Linux router -- a Host for 10.0.1.1. Returns (a, router, host)."""
    near, router, far = lab.host(), lab.host(), lab.host()
    near.connect(router, other_name="near", mtu=near_mtu)
    far.connect(router, other_name="far", mtu=far_mtu)
    router.ip("addr add 10.0.0.254/24 dev near")
    router.ip("addr add 10.0.1.254/24 dev far")
    router.run("sysctl", "-w", "net.ipv4.ip_forward=1")
    a = lab.node("a", dev, "10.0.0.1/24", "--gateway", "10.0.0.254", *args, host=near)
    return a, router, far


def far_node(lab, far):
    return lab.node("b", "eth0", "10.0.1.1/24", "--gateway", "10.0.1.254", host=far)


def two_hosts(lab, mtu=1500):
    """They have veth's offloads, so trains stay whole."""
    hosts = lab.host(), lab.host()
    hosts[0].connect(hosts[1], mtu=mtu)
    for number, host in enumerate(hosts, 1):
        host.run("ethtool", "-K", "eth0", "tx", "on")
        host.ip(f"addr add 10.0.0.{number}/24 dev eth0")
    return hosts


def two_nodes(lab, *args):
    return [lab.kernel_node(name, host, *args) for name, host in zip("ab", two_hosts(lab))]


def home_of(lab, user):
    """Options that run a process as that user, in a folder and with nodes of the user's own."""
    home = lab.temporary_folder(lab.folder)
    os.chown(home, *user)
    return dict(user=user, cwd=home, env={"UMSG_RUNTIME_DIR": home, "RUNTIME_DIRECTORY": home,
                                          "PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}"})


def nft(host, hook, *rules, kind="filter"):
    lines = "; ".join(rules)
    host.run("nft", f"table ip test {{ chain {hook} {{ type {kind} hook {hook} priority 0; "
                    f"{lines}; }}; }}")


def switch(lab, *cables):
    """A Linux bridge, with a port "to0", "to1"... for each (host, interface)."""
    middle = lab.host()
    middle.ip("link add br0 up type bridge")
    for index, (host, interface) in enumerate(cables):
        host.connect(middle, interface, f"to{index}")
        middle.ip(f"link set to{index} master br0")
    return middle


def switched_hosts(lab, count):
    """Returns (switch, hosts)."""
    hosts = [lab.host() for _ in range(count)]
    return switch(lab, *((host, "eth0") for host in hosts)), hosts


def bonded(lab, profile=None):
    """a on a bond of eth0 and eth1, and b, on one switch. Returns (a, b, switch, nic)."""
    here, there = lab.host(), lab.host()
    middle = switch(lab, (here, "eth0"), (here, "eth1"), (there, "eth0"))
    nic = profile and here.add_nic(profile)
    model = dict(args=("--", "-d", lab.nic_model), env=nic.env) if nic else dict(args=())
    a = lab.node("a", f"bond:{nic.address if nic else 'eth0'}+eth1", "10.0.0.1/24",
                 *model.pop("args"), host=here, **model)
    return a, lab.node("b", "eth0", "10.0.0.2/24", host=there), middle, nic


def write_keys(lab, name, text, mode=0o600):
    path = lab.folder / name
    path.write_text(text)
    path.chmod(mode)
    return path


def keyed_pair(lab, text_a, text_b, *args):
    """On memif. A node whose text is None has no key."""
    wire = lab.memif()
    nodes = [lab.node(name, wire, f"10.0.0.{number}/24",
                      *(("--key-file", write_keys(lab, name, text), *args) if text else ()))
             for number, (name, text) in enumerate(zip("ab", (text_a, text_b)), 1)]
    for node in nodes:
        node.wait_for_link()
    return nodes


def name_service(lab, host, sources):
    for name, text in [("hosts", HOSTS), ("nsswitch.conf", f"hosts: {sources}\n"),
                       ("host.conf", "multi on\n"), ("resolv.conf", "nameserver 127.0.0.1\n")]:
        path = lab.folder / f"{next(lab.numbers)}-{name}"
        path.write_text(text)
        host.run("mount", "--bind", path, f"/etc/{name}")
