"""Runs a Python program where it can import Spark 3.5."""

import os
import shutil

import services
from harness import missing, run

SPARK = services.INSTALLED / "spark"


def run_with_spark(program, folder, **options):
    """What the program prints. Spark works in `folder`."""
    if not (SPARK.exists() and shutil.which("java")):
        missing("Spark or Java is not installed; scripts/install-services installs Spark")
    variables = {"PATH": f"{SPARK}/bin:{os.environ['PATH']}", "SPARK_LOCAL_IP": "127.0.0.1"}
    variables |= {"SPARK_LOCAL_HOSTNAME": "localhost", "SPARK_LOCAL_DIRS": str(folder)}
    # The optimising compiler of Java costs more than it saves in so short a session.
    variables["JAVA_TOOL_OPTIONS"] = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    return run([SPARK / "bin/python", "-c", program], cwd=folder, env=os.environ | variables, **options).stdout
