"""A process that goes by an agent's name, and starts that agent's hooks when it is told to.

Each line of input is a command, its stdin and a file for the outcome.
"""

import json
import os
import subprocess
import sys
import threading


def run(command, stdin, outcome):
    done = subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8")
    with open(f"{outcome}.part", "w") as file:
        json.dump([done.returncode, done.stdout, done.stderr], file)
    os.replace(f"{outcome}.part", outcome)


for line in sys.stdin:
    threading.Thread(target=run, args=json.loads(line), daemon=True).start()
