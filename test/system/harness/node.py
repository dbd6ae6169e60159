# SPDX-License-Identifier: BSD-3-Clause
"""A running umsgd."""

import subprocess

from . import endpoint
from .build import BUILD, program
from .process import wait_until


class Node:
    """`address` is A.B.C.D/N or None, `args` go to umsgd and `options` to Process.

    `build` is the folder that the daemon and its applications come from.
    """

    def __init__(self, lab, name, dev, address, *args, build=BUILD, **options):
        self.lab, self.name, self.ip = lab, name, address and address.split("/")[0]
        self.host, self.build = options.get("host"), build
        self.argv = [program("umsgd", build), "--name", name, "--dev", dev,
                     *(["--ip", address] if address else []), *args]
        # Pages that this lab did not reserve can be taken away while the daemon starts.
        if not lab.hugepages:
            self.argv += ["--no-huge"] if "--" in args else ["--", "--no-huge"]
        self.options = options
        self.start()

    def start(self):
        """Start the daemon, also again after stop() or kill()."""
        self.process = self.lab.start(*self.argv, **self.options)
        self.killed = False
        self.process.expect("^ready$")

    def start_successor(self, *args, env=None, **options):
        """Start this tree's umsgd --takeover, with the node's arguments and these."""
        env = self.options.get("env", {}) | (env or {})
        return self.lab.start(program("umsgd"), "--takeover", *args, *self.argv[1:],
                              **(self.options | options | {"env": env}))

    def yield_to(self, successor):
        successor.expect("^ready$")
        self.lab.processes.remove(self.process.wait())
        self.process = successor

    def take_over(self, *args):
        self.yield_to(self.start_successor(*args))

    def stop(self):
        self.process.stop()

    def kill(self):
        self.killed = True
        self.process.kill()

    def stat(self):
        return endpoint.stat(self.name)

    def counter(self, name):
        """A counter, summed over the engines, as "GROUP.NAME"."""
        group, name = name.split(".")
        return self.stat()["counters"][group][name]

    def problems(self):
        """The text of each problem that the node has now, by its name."""
        return {problem["name"]: problem["text"] for problem in self.stat()["problems"]}

    def problem_text(self):
        return " ".join(problem["text"] for problem in self.stat()["problems"])

    def wait_for_link(self):
        wait_until(lambda: self.stat()["link_up"], f"the link of {self.name}")

    def wait_for_port(self, port):
        """Wait until some process has bound this port."""
        wait_until(lambda: any(e["address"].endswith(f":{port}") for e in self.stat()["endpoints"]),
                   f"port {port} on {self.name}")

    def open(self, local="0", **conf):
        """An Endpoint in this process, closed with the lab. `conf` is as in rte_umsg_conf."""
        opened = endpoint.Endpoint(self.name, f"{self.lab.scheme}{local}", **conf)
        return self.lab.cleanup.enter_context(opened)

    def address(self, port):
        return f"{self.lab.scheme.removesuffix(':')}{self.ip}:{port}"

    def spawn(self, name, *args, env=None, build=None, **options):
        """Start one of the project's programs with this node as its default."""
        env = {"UMSG_NODE": self.name} | (env or {})
        return self.lab.start(program(name, build or self.build), *args, env=env, **options)

    def umsg(self, *args, **options):
        return self.spawn("umsg", *args, **options)

    def traffic(self, local="0", build=None, env=None, **flags):
        """Start programs/traffic.c and wait for its endpoint: send=9 gives --send=9."""
        words = [f"--{flag.replace('_', '-')}" + ("" if value is True else f"={value}")
                 for flag, value in flags.items() if value is not False]
        process = self.spawn("traffic", f"--local={self.lab.scheme}{local}", *words,
                             build=build, env=env, stdin=subprocess.PIPE)
        process.expect("^ready$")
        return process
