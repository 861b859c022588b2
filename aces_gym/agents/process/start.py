"""The main module of a child process. ``multiprocessing`` imports it again in each process that an agent spawns."""

import os
import sys
from pathlib import Path

from aces_gym.agents.loading import FOLDER_VARIABLE, offer_names
from aces_gym.agents.process.child import serve

if __name__ == "__main__":
    serve(int(sys.argv.pop()))  # an agent's file may parse the command line
else:
    offer_names(Path(os.environ[FOLDER_VARIABLE]))
