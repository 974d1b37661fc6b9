"""A card in QEMU's generic arm64 machine, with this class playing the Raspberry Pi's firmware.

The guest reaches only the test's own servers on the host's loopback, and is reached only through loopback.
"""

import json
import os
import re
import socket
import subprocess
import threading
import time

from helpers.broker import free_port, wait_for

HOST_BROKER = "mqtt://10.0.2.100:1883"
HOST_BRIDGE = "socket://10.0.2.101:6638"
HOST_WEB = "http://10.0.2.102:80"
HOST_WEBSOCKET = "ws://10.0.2.103:80"
PATIENCE_S = 900


def run(*command, **options):
    done = subprocess.run([str(part) for part in command], capture_output=True, **options)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


class Pi:
    def __init__(self, folder, image, broker_port):
        self.folder = folder
        self.card, self.console, self.key = folder / "card.img", folder / "console.log", folder / "ssh-key"
        with open(self.card, "wb") as card:
            subprocess.run(["xz" if str(image).endswith(".xz") else "zstd", "-dc", image], stdout=card, check=True)
        os.truncate(self.card, 8 << 30)
        run("ssh-keygen", "-t", "ed25519", "-N", "", "-f", self.key)
        self.ports = {port: free_port() for port in (22, 443, 1883, 8080, 8091, 8443)}
        self.servers = {HOST_BROKER: broker_port}  # the port on the host behind each address
        self.address = "10.0.2.15"  # which QEMU's DHCP server gives
        self.memory_mb = 1024
        self.has_old_bootloader = False  # a Pi 5's from before May 2024, which says that it booted partition 0
        self.starts = []  # the partition that each start booted
        self.lock = threading.Lock()
        self.powered = False
        self.plugs = 0

    def close(self):
        self.cut_power()
        self.card.unlink()

    def extent(self, partition):
        with open(self.card, "rb") as card:
            entry = card.read(512)[446 + 16 * (partition - 1) :]
        return tuple(512 * int.from_bytes(entry[at : at + 4], "little") for at in (8, 12))

    def drive(self, partition):
        return f"{self.card}@@{self.extent(partition)[0]}"

    def read(self, partition, name):
        return run("mcopy", "-i", self.drive(partition), f"::{name}", "-")

    def write(self, name, content):
        (self.folder / "written").write_bytes(content)
        run("mcopy", "-o", "-i", self.drive(1), self.folder / "written", f"::{name}")

    def power_on(self):
        self.powered = True
        self._start(tryboot=False)
        self.firmware = threading.Thread(target=self._restart_while_powered, daemon=True)
        self.firmware.start()

    def cut_power(self):
        if self.powered:
            with self.lock:
                self.powered = False
                self.qemu.kill()
            self.firmware.join()

    def _restart_while_powered(self):
        while True:
            self.qemu.wait()
            with self.lock:
                if not self.powered:
                    return
                # Our kernel module says this when it sets the one-shot flag.
                self._start(tryboot=b"tryboot: asked the firmware" in self.console.read_bytes()[self.console_start :])

    def _settings(self, partition, name, filters):
        found, passes = {}, True
        for line in self.read(partition, name).decode().splitlines():
            if line.startswith("["):
                passes = line == "[all]" or (passes and line in filters)
            elif passes and line and not line.startswith("#"):
                key, value = re.split("[= ]", line)[:2]
                found[key] = value
        return found

    def _start(self, tryboot):
        filters = ["[tryboot]"] if tryboot else []
        partition = int(self._settings(1, "autoboot.txt", filters)["boot_partition"])
        config = self._settings(partition, "config.txt", filters)
        for part in ("kernel", "initramfs"):
            (self.folder / part).write_bytes(self.read(partition, config[part]))
        forwards = "".join(
            f",hostfwd=tcp:127.0.0.1:{outer}-{self.address}:{inner}" for inner, outer in self.ports.items()
        )
        # A command, since a plain forward would serve one connection only.
        for url, port in self.servers.items():
            forwards += f",guestfwd=tcp:{url.partition('//')[2]}-cmd:nc -N 127.0.0.1 {port}"
        # With no random seed and this processor, the kernel skips the mitigations that are slowest to emulate.
        machine = [
            *["qemu-system-aarch64", "-M", "virt,dtb-randomness=off", "-cpu", "cortex-a53", "-smp", "2"],
            *["-m", str(self.memory_mb), "-device", "qemu-xhci"],
            *["-qmp", f"unix:{self.folder / 'monitor'},server=on,wait=off"],
            *["-nodefaults", "-display", "none", "-no-reboot", "-device", "i6300esb", "-device", "virtio-rng-pci"],
            *["-drive", f"file={self.card},format=raw,if=virtio"],
            *["-netdev", f"user,id=lan,restrict=on{forwards}", "-device", "virtio-net-pci,netdev=lan,romfile="],
            *["-rtc", "base=2001-01-01"],  # a Pi does not know the time
        ]
        tree = self.folder / "tree.dtb"
        run(*machine, "-M", f"dumpdtb={tree}")
        for name, value in (("partition", 0 if self.has_old_bootloader else partition), ("tryboot", int(tryboot))):
            run("fdtput", "--auto-path", tree, "/chosen/bootloader", name, value)
        machine += ["-dtb", tree, "-kernel", self.folder / "kernel", "-initrd", self.folder / "initramfs"]
        machine += ["-append", self.read(partition, "cmdline.txt").decode().strip(), "-serial", "stdio"]
        with open(self.console, "ab") as console:
            self.console_start = console.tell()
            self.qemu = subprocess.Popen(machine, stdin=subprocess.DEVNULL, stdout=console, stderr=console)
        self.starts.append(partition)

    def plug_serial_port(self, terminal, name):
        """As an FTDI adapter on USB. `name` is its serial number, and so part of its name in /dev/serial/by-id."""
        self.plugs += 1
        backend = {"type": "serial", "data": {"device": os.path.realpath(terminal)}}
        self._tell_qemu("chardev-add", id=f"port{self.plugs}", backend=backend)
        self._tell_qemu("device_add", driver="usb-serial", id="sensor", chardev=f"port{self.plugs}", serial=name)

    def pull_serial_port(self):
        self._tell_qemu("device_del", id="sensor")

    def _tell_qemu(self, command, **arguments):
        with socket.socket(socket.AF_UNIX) as monitor:
            monitor.connect(str(self.folder / "monitor"))
            for message in ({"execute": "qmp_capabilities"}, {"execute": command, "arguments": arguments}):
                monitor.sendall(json.dumps(message).encode() + b"\n")
            answers = (it for it in map(json.loads, monitor.makefile()) if "return" in it or "error" in it)
            assert [next(answers), next(answers)] == [{"return": {}}] * 2

    def try_ssh(self, command, **options):
        options = options or {"stdin": subprocess.DEVNULL}
        settings = ["IdentitiesOnly=yes", "BatchMode=yes", "ConnectTimeout=20", "ServerAliveInterval=20"]
        settings += ["StrictHostKeyChecking=accept-new", f"UserKnownHostsFile={self.folder / 'known-hosts'}"]
        ssh = ["ssh", "-F", "none", "-i", self.key, "-p", str(self.ports[22]), *(f"-o{each}" for each in settings)]
        return subprocess.run([*ssh, "root@127.0.0.1", command], capture_output=True, **options)

    def ssh(self, command, **options):
        done = self.try_ssh(command, **options)
        assert done.returncode == 0, (done.stdout + done.stderr).decode()
        return done.stdout.decode().strip()

    def wait_until(self, command):
        """Through any restarts, until a shell command succeeds in the guest."""
        loop = f"for _ in $(seq 20); do {command} && exit; sleep 3; done; false"
        wait_for(
            lambda: self.try_ssh(loop).returncode == 0 or time.sleep(2),
            PATIENCE_S,
            lambda: f"`{command}`; the console ends:\n{self.console.read_text(errors='replace')[-2000:]}",
        )
