"""A throwaway Neo4j on 127.0.0.1, for machines without Docker. It needs Java 25, Maven, and no Python package.

As a script it serves on $NEO4J_PORT with $NEO4J_PASSWORD until it is interrupted, then deletes its data.
"""

import hashlib
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

POM = Path(__file__).resolve().with_name("neo4j.pom.xml")
JARS = POM.parents[1] / ".cache" / f"neo4j-{hashlib.sha256(POM.read_bytes()).hexdigest()[:8]}"
START_SECONDS = 120

CONFIGURATION = """
server.default_listen_address=127.0.0.1
server.bolt.enabled=true
server.bolt.listen_address=127.0.0.1:{port}
server.http.enabled=false
initial.dbms.default_database={database}
server.memory.pagecache.size=1g
db.tx_log.preallocate=false
db.tx_log.rotation.retention_policy=keep_none
dbms.usage_report.enabled=false
client.allow_telemetry=false
dbms.security.auth_minimum_password_length=1
dbms.security.allow_csv_import_from_file_urls=false
internal.dbms.cypher_ip_blocklist=0.0.0.0/0,::/0
"""


def missing_tools() -> list[str]:
    return [tool for tool in ("java", "mvn") if not shutil.which(tool)]


def fetch_jars() -> None:
    if not JARS.is_dir():
        print("Fetching Neo4j's jars with Maven (about 120 MB). This happens once.", file=sys.stderr)
        partial = JARS.with_suffix(".partial")
        goal = ["dependency:copy-dependencies", "-DincludeScope=runtime", f"-DoutputDirectory={partial}"]
        subprocess.run(["mvn", "--batch-mode", "--quiet", "--file", POM, *goal], check=True)
        partial.rename(JARS)


class Server:
    def __init__(self, home: Path, port: int, password: str, database: str = "neo4j") -> None:
        self.home, self.port, self.password = home, port, password
        self.address = f"bolt://127.0.0.1:{port}"
        self._environment = os.environ | {"NEO4J_HOME": str(home), "NEO4J_CONF": str(home / "conf")}
        fetch_jars()
        (home / "conf").mkdir(parents=True)
        (home / "conf" / "neo4j.conf").write_text(CONFIGURATION.format(port=port, database=database))
        command = self._java("org.neo4j.cli.AdminTool", "dbms", "set-initial-password", "--", password)
        subprocess.run(command, env=self._environment, stdout=subprocess.DEVNULL, check=True)

    def start(self) -> None:
        """Return once the server accepts connections."""
        if self._is_listening():
            raise RuntimeError(f"Port {self.port} is taken; set NEO4J_PORT to another.")
        places = f"--home-dir={self.home}", f"--config-dir={self.home / 'conf'}"
        log = self.home / "console.log"
        with log.open("w") as output:
            command = self._java("org.neo4j.server.Neo4jCommunity", *places, "--console-mode")
            self.process = subprocess.Popen(command, env=self._environment, stdout=output, stderr=output)
        deadline = time.monotonic() + START_SECONDS
        while "Started." not in log.read_text():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"Neo4j did not start:\n{log.read_text()}")
            time.sleep(0.1)

    def kill(self) -> None:
        if hasattr(self, "process"):
            self.process.kill()
            self.process.wait()

    def _is_listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    @staticmethod
    def _java(*arguments: str) -> list[str]:
        opens = [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in ("java.nio", "java.io", "sun.nio.ch")]
        return ["java", "-Xmx2g", "-XX:+UseParallelGC", *opens, "-cp", str(JARS / "*"), *arguments]


def main() -> None:
    if missing := missing_tools():
        sys.exit(f"Neo4j needs {' and '.join(missing)} on the PATH.")
    given = os.environ.get("NEO4J_PASSWORD")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="patchkin-neo4j-") as home:
        server = Server(Path(home), int(os.environ.get("NEO4J_PORT") or 7687), given or secrets.token_hex(8))
        try:
            server.start()
            password = "$NEO4J_PASSWORD" if given else server.password
            print(f"Neo4j is at {server.address}, user neo4j, password {password}.", flush=True)
            print("Ctrl-C stops it and deletes its data.", flush=True)
            sys.exit(server.process.wait())
        except KeyboardInterrupt:
            pass
        except RuntimeError as error:
            sys.exit(str(error))
        finally:
            server.kill()


if __name__ == "__main__":
    main()
