"""Write one cell: join_cell.py HORIZON TARGET KEY OUTPUT FIT..."""

from pathlib import Path

from volgrid.pipeline.cells import write_cell
from volgrid.pipeline.job import start_job

horizon, target, key, output, *fits = start_job()
write_cell([Path(fit) for fit in fits], int(horizon), target, key, Path(output))
