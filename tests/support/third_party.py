"""Usage: python third_party.py kinesalite|dynalite|kinesis-local|moto

Starts a third-party server on 127.0.0.1, prints its URL, and exits when stdin closes.
"""

import logging
import os
import sys
from pathlib import Path

if sys.argv[1] != "moto":
    os.execvp("node", ["node", str(Path(__file__).with_name("node_server.js")), sys.argv[1]])

from moto.server import ThreadedMotoServer  # noqa: E402

logging.getLogger("werkzeug").setLevel(logging.ERROR)
server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
server.start()
print(f"http://127.0.0.1:{server.get_host_and_port()[1]}", flush=True)
sys.stdin.read()
os._exit(0)
