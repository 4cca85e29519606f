"""A processor on AWS's Python library. Usage: processor.py DIRECTORY

It logs each call to DIRECTORY/SHARD as JSON. A record that starts with "!" is an order, obeyed once.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from amazon_kclpy import kcl
from amazon_kclpy.v3 import processor

DIRECTORY = Path(sys.argv[1])


class Processor(processor.RecordProcessorBase):
    stubborn = False
    checkpoints = True

    def log(self, call, **details):
        with open(DIRECTORY / self.shard, "a") as file:
            file.write(json.dumps({"call": call, "pid": os.getpid(), "time": time.time(), **details}) + "\n")

    def checkpoint(self, checkpointer, *position):
        try:
            checkpointer.checkpoint(*position)
            self.log("checkpoint", error=None)
        except kcl.CheckpointError as error:
            self.log("checkpoint", error=error.value)

    def obey(self, order, record, checkpointer):
        try:
            (DIRECTORY / f"obeyed-{order}").touch(exist_ok=False)
        except FileExistsError:
            return
        if order == "checkpoint":
            self.checkpoint(checkpointer, record.sequence_number, record.sub_sequence_number)
        elif order == "out-of-range":
            self.checkpoint(checkpointer, record.sequence_number + "0", 0)
            self.checkpoint(checkpointer, "1", 0)
        elif order == "lazy":
            self.checkpoints = False
        elif order == "exit":
            os._exit(3)
        elif order == "hang":
            time.sleep(1000)
        elif order == "wrong-status":
            print('{"action": "status", "responseFor": "initialize"}', flush=True)
            time.sleep(1000)
        elif order == "noise":
            print('debugging\n{"action": 1}\n{broken\n' + "x" * 200_000, end="", flush=True)
            sys.stderr.write("e" * 2**20 + "\n")
        elif order == "stubborn":
            self.stubborn = True
            self.log("helper", helper=subprocess.Popen(["sleep", "1000"]).pid)

    def initialize(self, given):
        self.shard = given.shard_id
        self.log("initialize", at=[given.sequence_number, given.sub_sequence_number])

    def process_records(self, given):
        if not given.records:
            self.log("empty")
            return
        for record in given.records:
            data = record.binary_data.decode("latin-1")
            self.log("record", data=data, key=record.partition_key, arrival=record.timestamp_millis)
            if data.startswith("!"):
                self.obey(data[1:], record, given.checkpointer)
        if self.checkpoints:
            self.checkpoint(given.checkpointer)

    def shard_ended(self, given):
        self.log("shardEnded")
        if self.checkpoints:
            self.checkpoint(given.checkpointer)

    def shutdown_requested(self, given):
        self.log("shutdownRequested")
        if self.stubborn:
            time.sleep(1000)
        self.checkpoint(given.checkpointer)

    def lease_lost(self, given):
        self.log("leaseLost")


kcl.KCLProcess(Processor()).run()
