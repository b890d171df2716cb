"""Write the tables: write_tables.py PLAN"""

from pathlib import Path

from volgrid.pipeline.job import start_job
from volgrid.pipeline.plan import Plan
from volgrid.pipeline.tables import write_tables

(plan_file,) = start_job()
write_tables(Plan.load(Path(plan_file)))
