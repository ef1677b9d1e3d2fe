"""Holds a thread of a run still at a chosen moment, so that no fault depends on timing.

Python loads this into every process that has its folder on the import path. The first thread whose
audit event matches `PAUSE_AT` makes the link `paused` in `PAUSE_FOLDER`, and waits for `resume`.
"""

import os
import re
import sys
import time

MOMENT, FOLDER = re.compile(os.environ["PAUSE_AT"]), os.environ["PAUSE_FOLDER"]
SUBJECT = {"import": 0, "open": 0, "os.rename": 1, "shutil.rmtree": 0}


def pause(event, arguments):
    if event in SUBJECT and MOMENT.fullmatch(f"{event} {arguments[SUBJECT[event]]}"):
        try:
            os.symlink(str(os.getpid()), f"{FOLDER}/paused")
        except FileExistsError:
            return
        while not os.path.exists(f"{FOLDER}/resume"):
            time.sleep(0.02)


sys.addaudithook(pause)
