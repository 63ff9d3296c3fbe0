"""Fetches and builds what a run needs."""

from harness.java import KAFKA_3
from support.drivers import transfers_program

KAFKA_3.libs()
transfers_program()
