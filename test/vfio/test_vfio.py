# SPDX-License-Identifier: BSD-3-Clause
"""umsgd on NICs taken through VFIO, in an emulated machine with an IOMMU.

    guest: umsgd -- virtio 05.0 -- tap0 -- AF_XDP -- umsgd :host
           umsgd -- e1000e      -- tap1 -- AF_XDP -- umsgd
                    two more e1000e behind a bridge, in one IOMMU group, for umsgd --check
"""

import itertools
import json
import os
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import BUILD, SOURCE, Lab, program, wait_until

GUEST = BUILD / "guest"
VIRTIO, E1000E = "0000:00:05.0", "0000:02:00.0"
BRIDGED, SIBLING = "0000:01:01.0", "0000:01:02.0"
# Enough frames to go twice round the NIC's rings.
MESSAGES, MESSAGE_MAX = 300, 40000
MTU = 3000  # shorter frames are not sent in place
PATIENCE = 240  # seconds: the guest's CPU is emulated

# On a busy host the kernel's check of its timer runs out of time, and it panics.
KERNEL_ARGS = "console=ttyS0 loglevel=1 panic=-1 no_timer_check"

MACHINE = """
qemu-system-x86_64 -accel tcg -M q35,kernel-irqchip=split -cpu max -smp 2 -m 768 -nographic
-no-reboot -nodefaults -serial stdio
-device intel-iommu,intremap=on,caching-mode=on,device-iotlb=on,aw-bits=48
-netdev tap,id=n0,ifname=tap0,script=no,downscript=no,vnet_hdr=on
-netdev tap,id=n1,ifname=tap1,script=no,downscript=no,vnet_hdr=off
-device virtio-net-pci,disable-legacy=on,iommu_platform=on,ats=on,netdev=n0,addr=05.0,romfile=
-device pcie-root-port,id=root,chassis=2,hotplug=off,addr=08.0
-device e1000e,netdev=n1,bus=root,romfile=
-device pci-bridge,id=bridge,chassis_nr=1,shpc=off,addr=07.0
-device e1000e,bus=bridge,addr=01.0,romfile= -device e1000e,bus=bridge,addr=02.0,romfile=
""".split()


class Guest:
    """A shell on the guest's serial port."""

    def __init__(self, lab, iommu):
        self.lab, self.host, self.marks = lab, lab.host(), itertools.count()
        self.process = self.host.start(
            *MACHINE, "-kernel", GUEST / "vmlinuz", "-initrd", GUEST / "initrd", "-append",
            f"{KERNEL_ARGS} intel_iommu={iommu}", "-monitor",
            f"unix:{lab.folder}/monitor,server,nowait", stdin=subprocess.PIPE)
        self.process.expect("booted", timeout=PATIENCE)

    def run(self, command, status=0):
        """Return what a command wrote to stdout and stderr."""
        mark = next(self.marks)
        self.process.tell(f'echo "<{mark}>"; {{ {command}; }} 2>&1; echo "</{mark} $?>"')
        output, ended = self.process.expect(rf"(?s)<{mark}>\n(.*)</{mark} (\d+)>",
                                            timeout=PATIENCE).groups()
        assert int(ended) == status, f"{command}: {output}"
        return output

    def start(self, name, command, word="ready"):
        """Start a job, with its pid in $NAME and its output in /tmp/NAME, and wait for a word."""
        # The last job's output goes first, since the new one empties the file only once it runs.
        return self.run(f": >/tmp/{name}; {command} >>/tmp/{name} 2>&1 & {name}=$!; "
                        f"until grep -q {word} /tmp/{name} || ! kill -0 ${name}; do sleep 0.1; "
                        f"done; cat /tmp/{name}; kill -0 ${name}")

    def bind(self, address, driver="vfio-pci"):
        device = f"/sys/bus/pci/devices/{address}"
        self.run(f"[ ! -e {device}/driver ] || echo {address} >{device}/driver/unbind")
        self.run(f"echo {driver} >{device}/driver_override")
        self.run(f"echo {address} >/sys/bus/pci/drivers_probe")

    def set_link(self, netdev, state):
        with socket.socket(socket.AF_UNIX) as monitor:
            monitor.connect(f"{self.lab.folder}/monitor")
            monitor.sendall(f"set_link {netdev} {state}\n".encode())
            wait_until(lambda: self.stat()["link_up"] == (state == "on"), "the link", PATIENCE)

    def stat(self):
        return json.loads(self.run("umsg stat --json"))

    def start_nodes(self, address, tap):
        """Start umsgd on a NIC, and its peer on the tap. Returns the peer and umsgd's log."""
        self.bind(address)
        self.host.ip(f"link set {tap} mtu {MTU} up")
        peer = self.lab.node(tap, tap, "10.0.0.2/24", host=self.host)
        log = self.start("daemon", f"umsgd --dev {address} --ip 10.0.0.1/24 --mtu {MTU}")
        wait_until(lambda: self.stat()["link_up"], "the guest's link", PATIENCE)
        return peer, log

    def reserve_hugepages(self, count):
        self.run(f"echo {count} >/proc/sys/vm/nr_hugepages")


@pytest.fixture(scope="module")
def image():
    subprocess.run([SOURCE / "test/vfio/make-guest.sh", GUEST,
                    *map(program, ("umsgd", "umsg", "traffic", "nic_restart"))], check=True)


@pytest.fixture(scope="module")
def guest(image):
    with Lab() as lab:
        yield Guest(lab, iommu="on")


def test_check_leads_from_a_kernel_driver_to_a_clean_bill(guest):
    check = f"umsgd --check --dev {BRIDGED}"
    guest.reserve_hugepages(0)
    name = guest.run(f"ls /sys/bus/pci/devices/{BRIDGED}/net").strip()
    guest.run(f"ip link set {name} up && ip route add default dev {name}")

    report = guest.run(check, status=1)
    cure = f"dpdk-devbind.py --bind=vfio-pci {BRIDGED}"
    assert 0 < report.index(f"{name} carries the default route") < report.index(cure)
    assert f"shares its IOMMU group with {SIBLING}" in report
    assert "dpdk-hugepages.py" in report
    assert "default" in guest.run("ip route"), "the check changes nothing"
    refusal = guest.run(f"umsgd --dev {BRIDGED} --ip 10.0.0.1/24 -- --no-huge", status=1)
    assert refusal.count("\n") == 1 and "bound to e1000e" in refusal and cure in refusal

    for address in (BRIDGED, SIBLING):
        guest.bind(address)
    guest.reserve_hugepages(100)
    assert guest.run(check) == "problems: 0, warnings: 0\n"

    report = guest.run(f"su nobody -c '{check} --lcores 2'", status=1)
    for words in ("locked-memory limit", "may not open /dev/vfio/", "CPU 2 in --lcores"):
        assert words in report


def check_trains(guest, tap):
    """The host's kernel takes the place of its node, and has long messages sent back."""
    guest.host.ip(f"addr add 10.0.0.3/24 dev {tap}")
    guest.start("echo", "umsg echo tcp://:7000", "listening")
    client, message = guest.host.socket(), (300000).to_bytes(4, "big") + os.urandom(300000)
    client.settimeout(PATIENCE)
    client.connect(("10.0.0.1", 7000))
    with client, client.makefile("rb") as replies:
        def sent_in_place():
            client.sendall(message)
            assert (replies.read(len(message)) == message) is True
            return any(each["zero_copy_bytes"] for each in guest.stat()["endpoints"])

        wait_until(sent_in_place, "a train from pinned memory", PATIENCE)
    counters = guest.stat()["counters"]
    assert counters["inet"]["trains_offloaded"] > 0 and counters["inet"]["frames_coalesced"] > 0
    assert counters["tcp"]["drop_checksum"] == counters["tcp"]["drop_checksum_unfinished"] == 0
    guest.run("kill $echo")
    guest.host.ip(f"addr flush dev {tap}")


def test_a_session_of_the_kernels_lives_through_a_node_that_shares_its_nic(guest):
    def configure(name):
        guest.run(f"ip link set {name} up && ip addr add 10.0.5.1/24 dev {name}")

    def give_to_kernel():
        guest.bind(E1000E, "e1000e")
        configure(f"$(ls /sys/bus/pci/devices/{E1000E}/net)")

    def connect(port):
        made = guest.host.socket()
        made.settimeout(PATIENCE)
        return made.connect_ex(("10.0.5.1", port)) == 0 and made

    def echoes(connection, length):
        data = os.urandom(length)
        connection.sendall(data)
        return connection.makefile("rb").read(length) == data

    guest.host.run("sh", "-ec", "ip link set tap1 mtu 1500 up; ip addr add 10.0.5.2/24 dev tap1")
    give_to_kernel()
    guest.run("nc -l -p 22 -e cat & true")
    session = wait_until(lambda: connect(22), "the session", PATIENCE)
    assert echoes(session, 100)

    guest.bind(E1000E)
    guest.start("daemon", f"umsgd --dev {E1000E} --share -- --no-huge")
    configure("umsg-default")
    assert echoes(session, 20000)
    guest.start("echo", "umsg echo stream://:7000", "listening")
    load = wait_until(lambda: connect(7000), "the echo server", PATIENCE)
    for _ in range(2):
        assert echoes(load, 50000) and echoes(session, 100)
    guest.run("ping -c1 -W60 -s 60000 10.0.5.2")
    assert guest.stat()["counters"]["inet"]["packets_fragmented"] == 1

    guest.run("kill $echo $daemon; wait $daemon")
    give_to_kernel()
    assert echoes(session, 100)
    session.close()
    guest.host.ip("addr flush dev tap1")


@pytest.mark.parametrize("address, tap, hugepages", [(VIRTIO, "tap0", 0), (E1000E, "tap1", 100)],
                         ids=["virtio", "e1000e"])
def test_a_nic_on_vfio_exchanges_messages_with_the_host(guest, address, tap, hugepages):
    guest.reserve_hugepages(hugepages)
    node, log = guest.start_nodes(address, tap)
    notices = [line for line in log.splitlines() if "too few hugepages" in line]
    assert ["dpdk-hugepages.py" in line for line in notices] == [True] * (hugepages == 0)

    flags = dict(max=MESSAGE_MAX, uniform=True, timeout_ms=PATIENCE * 1000)
    words = f"--max={MESSAGE_MAX} --uniform --timeout-ms={PATIENCE * 1000}"
    receiver = node.traffic(7000, receive=MESSAGES, depth=64, **flags)
    receiver.pause()
    guest.run(f"traffic --local=0 --to=10.0.0.2:7000 --send={MESSAGES} {words} >/tmp/sent 2>&1 & "
              "sender=$!")
    # Bytes are copied until their memory is mapped, which can take longer than sending them all.
    wait_until(lambda: guest.stat()["pinned"]["maps"] >= 1, "the sender's mapping", PATIENCE)
    receiver.resume()
    guest.run("wait $sender || ! cat /tmp/sent")
    receiver.wait()

    guest.start("receiver", f"traffic --local=7000 --receive={MESSAGES} {words}")
    node.traffic(to="10.0.0.1:7000", send=MESSAGES, **flags).wait(timeout=PATIENCE)
    guest.run("wait $receiver || ! cat /tmp/receiver")

    final = guest.stat()
    assert final["hugepages"] == (hugepages > 0)
    assert final["port"]["tx_checksum"] == (address == E1000E)
    assert final["counters"]["native"]["messages_delivered"] == MESSAGES
    # The sender's channel was mapped for DMA, read by the NIC, and is unmapped when that is done.
    assert final["pinned"]["failures"] == 0
    assert final["counters"]["inet"]["frames_attached"] > 0
    node.stop()
    assert final["port"]["tcp_segmentation"] == final["port"]["tcp_coalescing"] == (
        address == VIRTIO)
    if address == VIRTIO:
        check_trains(guest, tap)
    guest.run("kill $daemon; wait $daemon")


@pytest.mark.parametrize("address, tap, netdev", [(VIRTIO, "tap0", "n0"), (E1000E, "tap1", "n1")],
                         ids=["virtio", "e1000e"])
def test_a_lost_link_and_a_reset_lose_no_message(guest, address, tap, netdev):
    guest.reserve_hugepages(0)
    peer, _ = guest.start_nodes(address, tap)
    guest.start("echo", "umsg echo 7000", "listening")
    endpoint, messages = peer.open(timeout_ms=PATIENCE * 1000), []
    device = f"/sys/bus/pci/devices/{address}"

    def send_some():
        for _ in range(10):
            messages.append(os.urandom(len(messages) * 997 % 20000))
            endpoint.send("10.0.0.1:7000", messages[-1])

    def restarts():
        return [(each["count"], each["text"]) for each in guest.stat()["problems"]
                if each["name"] == "port_restart"]

    def all_come_back():
        while messages:
            assert endpoint.recv(PATIENCE).data == messages.pop(0)
        # The echo server has the default timeout, which a slow guest's next outage can exceed.
        wait_until(lambda: not any(each["unconfirmed_bytes"] for each in guest.stat()["peers"]),
                   "the confirmations", PATIENCE)

    send_some()
    all_come_back()
    guest.set_link(netdev, "off")
    send_some()
    guest.set_link(netdev, "on")
    all_come_back()

    # The kernel asks for the device, and waits until the node has closed it, which resets it.
    guest.run(f"echo {address} >{device}/driver/unbind")
    send_some()
    guest.run(f"echo {address} >/sys/bus/pci/drivers_probe")
    all_come_back()
    assert restarts() == [(1, f"{address} was removed, and is back in service")]

    # A reset of its bus, which the driver is not told of. The virtio has no bus of its own.
    if address == E1000E:
        # The write fails after the reset, since QEMU never says that the bus's link is back.
        guest.run(f"echo bus >{device}/reset_method; echo 1 >{device}/reset || true")
        send_some()
        # Only a node that sends can tell.
        receiver = peer.traffic(7001, receive=20)
        guest.run(f"traffic --local=0 --to=10.0.0.2:7001 --send=20 --timeout-ms={PATIENCE * 1000}")
        receiver.wait()
        all_come_back()
        assert restarts() == [(2, f"{address} stopped sending, and is back in service")]
    guest.run("kill $echo $daemon; wait $daemon")
    peer.stop()


@pytest.mark.full
@pytest.mark.parametrize("address, tap", [(VIRTIO, "tap0"), (E1000E, "tap1")],
                         ids=["virtio", "e1000e"])
def test_a_transfer_runs_through_takeovers(guest, address, tap):
    guest.reserve_hugepages(0)
    peer, _ = guest.start_nodes(address, tap)
    count, options = 4 * MESSAGES, f"--dev {address} --ip 10.0.0.1/24 --mtu {MTU}"
    receiver = peer.traffic(7000, receive=count, depth=64, max=MESSAGE_MAX, uniform=True,
                            timeout_ms=PATIENCE * 1000, hold=True)
    guest.run(f"traffic --local=0 --to=10.0.0.2:7000 --send={count} --max={MESSAGE_MAX} --uniform "
              f"--timeout-ms={PATIENCE * 1000} >/tmp/sent 2>&1 & sender=$!")
    wait_until(lambda: guest.stat()["pinned"]["maps"] >= 1, "the sender's mapping", PATIENCE)
    # It fails in the pause, when the node has let go of the NIC, which it must take back.
    guest.run("traffic --local=0 --to=10.0.0.2:9 --send=1", status=1)
    assert "--peers allows" in guest.run(f"umsgd --takeover {options} --peers 1", status=1)
    wait_until(lambda: guest.stat()["link_up"], "the NIC's return", PATIENCE)
    for round in range(3):
        guest.run(f"umsgd --takeover --background {options} >>/tmp/daemon 2>&1 || "
                  "! cat /tmp/daemon")
        if round == 1:
            receiver.tell("go")
    guest.run("wait $daemon && wait $sender || ! cat /tmp/sent")
    receiver.wait()
    final = guest.stat()
    assert final["takeovers"] == 3
    guest.run(f"kill {final['pid']}; while umsg stat >/dev/null; do sleep 0.1; done; sleep 1")
    peer.stop()


@pytest.mark.full
@pytest.mark.parametrize("address, tap", [(VIRTIO, "tap0"), (E1000E, "tap1")],
                         ids=["virtio", "e1000e"])
def test_round_trips_go_on_across_takeovers(guest, address, tap):
    """With -s it prints the pauses, beside the NIC's own restart."""
    def longest_round_trip(command):
        trips, running = [], pool.submit(guest.run, command)
        while not trips or not running.done():
            began = time.monotonic()
            endpoint.send("10.0.0.1:7000", b"%d" % len(trips))
            assert endpoint.recv(PATIENCE).data == b"%d" % len(trips)
            trips.append(time.monotonic() - began)
            time.sleep(0.01)
        running.result()
        return round(1000 * max(trips))

    guest.reserve_hugepages(0)
    guest.bind(address)
    restarts = list(map(int, guest.run(f"nic_restart {address} 2>/dev/null").split()))
    peer, _ = guest.start_nodes(address, tap)
    guest.start("echo", "umsg echo 7000", "listening")
    endpoint = peer.open(timeout_ms=PATIENCE * 1000)
    takeover = (f"umsgd --takeover --background --dev {address} --ip 10.0.0.1/24 --mtu {MTU} "
                ">>/tmp/daemon 2>&1 && sleep 1 || ! cat /tmp/daemon")
    with ThreadPoolExecutor(1) as pool:
        longest_round_trip("true")
        usual = longest_round_trip("sleep 1")
        pauses = [longest_round_trip(takeover) for _ in restarts]
    print(f"\nin ms: the NIC's restart {restarts}, the pause {pauses}, with no takeover {usual}")
    final = guest.stat()
    assert final["takeovers"] == len(pauses) > 0
    guest.run(f"kill $echo {final['pid']}; while umsg stat >/dev/null; do sleep 0.1; done; sleep 1")
    peer.stop()


def test_check_finds_that_the_iommu_is_off(image):
    with Lab() as lab:
        report = Guest(lab, iommu="off").run(f"umsgd --check --dev {VIRTIO}", status=1)
    assert "behind no IOMMU" in report and "intel_iommu=on" in report
