"""A pipe that closes when this process, and every keeper of its commands, is gone. Nothing is ever written to it."""

import os

WATCHED_END, HELD_END = os.pipe()
