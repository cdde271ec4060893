"""A real Secret Service: gnome-keyring, on a session bus of its own."""

import contextlib
import os
import shutil
import signal
import subprocess

import pytest

from tests.support.project import eventually

# No service folders, so nothing starts on demand: neither a keyring nor a password prompt.
BUS = """<busconfig>
  <type>session</type>
  <listen>unix:path={}</listen>
  <policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy>
</busconfig>"""


class SecretService(contextlib.AbstractContextManager):
    def __init__(self, home):
        for program in ("dbus-run-session", "gnome-keyring-daemon"):
            if not shutil.which(program):
                (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
        self.folder = home / "desktop"
        self.folder.mkdir(mode=0o700)
        config = self.folder / "bus.conf"
        config.write_text(BUS.format(self.folder / "session"))
        self._env = {"HOME": str(self.folder), "XDG_RUNTIME_DIR": str(self.folder), "PATH": os.environ["PATH"]}
        self._session = subprocess.Popen(
            ["dbus-run-session", f"--config-file={config}", "--", "sh", "-c", "echo $DBUS_SESSION_BUS_ADDRESS; cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=self._env,
            text=True,
        )
        self.address = self._env["DBUS_SESSION_BUS_ADDRESS"] = self._session.stdout.readline().strip()
        self._keyring = None
        self._has_no_password = False

    def __exit__(self, *_):
        self.stop()
        self._session.communicate()

    def without_password(self):
        """Make the default keyring a text file, as desktops with automatic login do."""
        keyrings = self.folder / ".local/share/keyrings"
        keyrings.mkdir(parents=True)
        (keyrings / "open.keyring").write_text("[keyring]\ndisplay-name=open\n")
        (keyrings / "default").write_text("open")
        self._has_no_password = True

    def unlock(self):
        """Start the keyring anew with its password, as logging in to a desktop does."""
        self.stop()
        command = ["gnome-keyring-daemon", "--foreground", "--unlock", "--components=secrets"]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self._keyring = subprocess.Popen(command, stdin=subprocess.PIPE, env=self._env, **quiet)
        with self._keyring.stdin as password:
            password.write(b"open sesame")
        eventually(self._is_unlocked)

    def lock(self):
        with self._collection() as collection:
            collection.lock()

    def hang(self):
        """Answer nobody, like a keyring whose prompt is on a screen that nobody looks at."""
        self._keyring.send_signal(signal.SIGSTOP)

    def resume(self):
        self._keyring.send_signal(signal.SIGCONT)

    def stop(self):
        if self._keyring:
            self._keyring.kill()
            self._keyring.wait()

    def values(self):
        with self._collection() as collection:
            return [item.get_secret().decode() for item in collection.get_all_items()]

    def _is_unlocked(self):
        from secretstorage import SecretStorageException

        with contextlib.suppress(SecretStorageException), self._collection() as collection:
            if self._has_no_password:
                collection.unlock()
            return not collection.is_locked()

    @contextlib.contextmanager
    def _collection(self):
        from jeepney.io.blocking import open_dbus_connection
        from secretstorage import Collection

        with open_dbus_connection(self.address) as connection:
            yield Collection(connection)
