"""The Beam pipeline of weather-mv. It hands shards or notifications to the program, and never sees a row.

Its first argument is a JSON file that says what to do, and the others are pipeline options.
"""

import base64
import json
import os
import shutil
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

SOME_REJECTED = 3
BATCH_MESSAGES = 10_000
# Runs the command from the extension module of the Python package, whose path is the first argument.
FROM_MODULE = """
import importlib.util, sys
native = importlib.util.module_from_spec(importlib.util.spec_from_file_location("_native", sys.argv[1]))
native.__spec__.loader.exec_module(native)
sys.exit(native.main(["weather-mv", *sys.argv[2:]], sys.argv[1], sys.argv[1]))
"""
Order = dict[str, Any]


class Program(beam.DoFn):
    def __init__(self, order: Order):
        self.order = order

    def setup(self) -> None:
        """Dataflow stages files without the right to run them. Other runners share the launcher's disk."""
        program, loader = self.order["program"], self.order["loader"]
        staged = Path(os.environ.get("SEMI_PERSISTENT_DIRECTORY", "/nowhere"), "staged")
        self.words = [program]
        self.folder = tempfile.TemporaryDirectory()
        if (staged / Path(program).name).exists():
            for path in [program, *self.order["libraries"]]:
                Path(shutil.copy(staged / Path(path).name, self.folder.name)).chmod(0o700)
            own = self.folder.name
            # With the launcher's own C library, it runs on workers that have an older one.
            self.words = [f"{own}/{Path(loader).name}", "--library-path", own] if loader else []
            self.words.append(f"{own}/{Path(program).name}")
        if program.endswith(".so"):
            self.words[:0] = [sys.executable, "-c", FROM_MODULE]

    def teardown(self) -> None:
        self.folder.cleanup()

    def call(self, *words: str, given: Any = None) -> None:
        done = subprocess.run([*self.words, *words], input=json.dumps(given), stderr=subprocess.PIPE, text=True)
        print(done.stderr, end="", file=sys.stderr)
        if done.returncode not in (0, SOME_REJECTED):
            raise RuntimeError(f"weather-mv {' '.join(words)} ended with {done.returncode}: {done.stderr[-2000:]}")


class Shard(Program):
    def process(self, index: int) -> Iterable[int]:
        self.call("shard", self.order["plan"], "--shard_index", str(index), "--log_level", "1")
        yield index


class Merge(Program):
    def process(self, _: int) -> None:
        self.call("merge", self.order["plan"], "--log_level", "1")


class Window(Program):
    def process(self, batch: tuple[int, Iterable[str]]) -> None:
        self.call("window", given={"stream": self.order["stream"], "messages": [json.loads(it) for it in batch[1]]})


def keyed(message: Any, shards: int) -> tuple[int, str]:
    """The events of one file go to one worker."""
    attributes = dict(message.attributes or {})
    data = base64.b64encode(message.data or b"").decode()
    text = json.dumps({"attributes": attributes, "data": data, "messageId": message.message_id or ""})
    return zlib.crc32(attributes.get("objectId", "").encode()) % shards, text


def main() -> None:
    order = json.loads(Path(sys.argv[1]).read_text())
    with beam.Pipeline(options=PipelineOptions(sys.argv[2:], streaming="stream" in order)) as pipeline:
        if "stream" in order:
            # Batches go by the clock, so that no message is ever too late for its window.
            batches = beam.GroupIntoBatches(BATCH_MESSAGES, max_buffering_duration_secs=order["window_seconds"])
            messages = pipeline | beam.io.ReadFromPubSub(subscription=order["subscription"], with_attributes=True)
            pairs = messages | beam.Map(keyed, order["shards"]).with_output_types(tuple[int, str])
            pairs | batches | beam.ParDo(Window(order))
        else:
            shards = pipeline | beam.Create(order["shards"]) | beam.Reshuffle() | beam.ParDo(Shard(order))
            shards | beam.combiners.Count.Globally() | beam.ParDo(Merge(order))


if __name__ == "__main__":
    main()
