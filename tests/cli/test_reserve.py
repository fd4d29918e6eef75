"""gpuhal reserve, and what gpuhal devices then shows."""

import json
import os
import shutil
import subprocess
import sys
import unittest
from typing import Any

from tool import ToolTest

from programs import BIN, run

TOOL = str(BIN / "gpuhal")
MIB = 1 << 20


class Reserve(ToolTest):
    def cpu(self) -> Any:
        return self.report("devices")["devices"][-1]

    def hold(self, size: object, *options: str) -> tuple[subprocess.Popen[str], Any]:
        """The holder runs until its input is closed."""
        words = [TOOL, "reserve", str(size), "--device", "cpu", "--json", *options, "--", "cat"]
        holder = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.addCleanup(holder.__exit__, None, None, None)
        return holder, json.loads(holder.stdout.readline())

    def test_the_command_keeps_its_arguments_and_exit_status(self) -> None:
        script = 'echo "$GPUHAL_RESERVED_DEVICE $1"; exit 7'
        done = run(
            "gpuhal", "reserve", "1M", "--device", "cpu", "--", "sh", "-c", script, "sh", "--json"
        )
        self.assertEqual((done.returncode, done.stdout), (7, b"cpu:0 --json\n"))
        self.assertEqual(self.cpu()["holders"], [])

    def test_devices_shows_a_holder_until_it_is_killed(self) -> None:
        holder, held = self.hold("3M", "--label", "night\x1b[2Jjob")
        (shown,) = self.cpu()["holders"]
        expected = {"id": held["id"], "parent": None, "pid": holder.pid, "device": "cpu:0"}
        expected |= {"label": "night\x1b[2Jjob", "bytes": 3 * MIB, "allocated": 0}
        self.assertEqual(shown, expected)
        table = self.text("devices")
        self.assertIn(f"held by process {holder.pid} (night", table)
        self.assertNotIn("\x1b", table)
        holder.kill()
        holder.wait()
        self.assertEqual(self.cpu()["holders"], [])
        self.assertEqual(list(self.ledger.iterdir()), [])

    def test_a_second_process_is_refused_or_waits_but_an_heir_is_served(self) -> None:
        most = self.cpu()["memory_available"] * 3 // 4
        again = ["reserve", str(most), "--device", "cpu"]
        heir = run("gpuhal", *again, "--", TOOL, *again, "--", TOOL, "devices", "--json")
        holders = json.loads(heir.stdout)["devices"][-1]["holders"]
        inner, outer = sorted(holders, key=lambda item: item["parent"] is None)
        self.assertEqual(inner["parent"], outer["id"])

        holder, _ = self.hold(most)
        self.assert_refused(1, f"no room for {most} bytes", *again, "--", "echo", "ran")
        self.assert_refused(1, "after waiting", *again, "--wait", 1, "--", "echo", "ran")
        words = [TOOL, *again, "--wait", "300", "--", "echo", "ran"]
        with subprocess.Popen(words, stdout=subprocess.PIPE) as waiter:
            with self.assertRaises(subprocess.TimeoutExpired):
                waiter.wait(0.3)
            holder.stdin.close()
            self.assertEqual(waiter.communicate()[0], b"ran\n")

    def test_a_scripts_redirections_leave_it_held(self) -> None:
        redirections = " ".join(f"{n}>/dev/null" for n in range(3, 10))
        script = f'exec {redirections}; "$0" devices --json'
        done = run("gpuhal", "reserve", "1M", "--device", "cpu", "--", "sh", "-c", script, TOOL)
        (holder,) = json.loads(done.stdout)["devices"][-1]["holders"]
        self.assertEqual(holder["bytes"], MIB)

    @unittest.skipUnless(sys.platform == "linux", "only Linux tells a process by its start")
    def test_a_command_that_closes_every_descriptor_keeps_it(self) -> None:
        code = "import os, sys; os.closerange(3, 1024); os.execv(sys.argv[1], sys.argv[1:])"
        command = (sys.executable, "-c", code, TOOL, "devices", "--json")
        done = run("gpuhal", "reserve", "1M", "--device", "cpu", "--", *command)
        (holder,) = json.loads(done.stdout)["devices"][-1]["holders"]
        self.assertEqual(holder["bytes"], MIB)
        self.assertEqual(self.cpu()["holders"], [])
        self.assertEqual(list(self.ledger.iterdir()), [])

    def test_an_heir_restores_what_was_cleaned_away(self) -> None:
        script = 'read go; "$0" devices --json'
        words = [TOOL, "reserve", "1M", "--device", "cpu", "--json", "--", "sh", "-c", script, TOOL]
        with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as command:
            held = json.loads(command.stdout.readline())
            shutil.rmtree(self.ledger)
            (holder,) = json.loads(command.communicate(b"\n")[0])["devices"][-1]["holders"]
        self.assertEqual((holder["id"], holder["pid"]), (held["id"], command.pid))
        self.assertEqual(self.cpu()["holders"], [])

    def test_a_daemon_outlives_the_command_but_a_stale_id_is_refused(self) -> None:
        script = 'exec 3<&0; (read go <&3; "$0" devices --json) &'
        words = [TOOL, "reserve", "1M", "--device", "cpu", "--json", "--", "sh", "-c", script, TOOL]
        pipe = subprocess.PIPE
        with subprocess.Popen(words, stdin=pipe, stdout=pipe, stderr=pipe) as command:
            held = json.loads(command.stdout.readline())
            command.wait()
            report, remarks = command.communicate(b"\n")
        self.assertEqual(json.loads(report)["devices"][-1]["holders"], [])
        self.assertIn(f"reservation {held['id']} has left the ledger", remarks.decode())
        os.environ["GPUHAL_RESERVATIONS"] = str(held["id"])
        self.assert_refused(1, f"names reservation {held['id']}", "load", self.model)

    def test_an_unusable_ledger_stops_a_reservation_but_no_load(self) -> None:
        self.ledger.write_text("not a folder")
        self.assert_refused(
            1, "Not a directory", "reserve", "1M", "--device", "cpu", "--", "echo", "ran"
        )
        self.text("load", self.model, "--device", "cpu", "--no-map", "--verify")

    def test_without_a_ledger_the_command_runs_after_a_warning(self) -> None:
        os.environ["GPUHAL_LEDGER_DIR"] = ""
        done = run("gpuhal", "reserve", "1M", "--device", "cpu", "--", "echo", "ran")
        self.assertEqual((done.returncode, done.stdout), (0, b"ran\n"))
        self.assertIn(b"warning", done.stderr)

    def test_refusals(self) -> None:
        self.assert_refused(2, "COMMAND", "reserve", "1M")
        self.assert_refused(2, "zero", "reserve", 0, "--", "true")
        self.assert_refused(1, "no room", "reserve", "1000T", "--wait", 300, "--", "true")
        self.assert_refused(1, "nowhere", "reserve", "1M", "--device", "nowhere:0", "--", "true")
        self.assert_refused(1, "cannot run", "reserve", "1M", "--", self.folder / "absent")
        elsewhere = ("1M", "--device", "nowhere:0", "--fallback", "--", "true")
        self.assertEqual(self.report("reserve", *elsewhere)["bytes"], MIB)
