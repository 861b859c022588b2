"""The main module of a server. ``multiprocessing`` imports it again in each process that an agent spawns."""

import os
import sys
from multiprocessing.connection import Connection
from pathlib import Path

from aces_gym.agents.loading import FOLDER_VARIABLE, offer_names
from aces_gym.agents.process.server import serve

if __name__ == "__main__":
    serve(Connection(int(sys.argv.pop())))  # an agent's file may parse the command line
elif FOLDER_VARIABLE in os.environ:
    offer_names(Path(os.environ[FOLDER_VARIABLE]))
