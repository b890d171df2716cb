"""The Snakemake logger plug-in through which `volgrid run` follows the jobs.

Snakemake finds this package by its name when it gets `--logger volgrid`. The plug-in writes each event of a job, and
each error, as a line of JSON to a pipe. `volgrid.pipeline.launching` opens that pipe, and reads the other end.
"""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from logging import ERROR, LogRecord

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.settings import LogHandlerSettingsBase

# The events that are passed on under their own names. A dry run passes on none of them.
FORWARDED_EVENTS = ("workflow_started", "job_info", "job_finished", "job_error")


@dataclass
class LogHandlerSettings(LogHandlerSettingsBase):
    descriptor: int | None = field(default=None, metadata={"help": "The open file that gets the events.", "type": int})


class LogHandler(LogHandlerBase):
    settings: LogHandlerSettings
    writes_to_stream = writes_to_file = needs_rulegraph = has_formatter = False
    # Snakemake's own filter would drop the events under --quiet.
    has_filter = True

    def emit(self, record: LogRecord) -> None:
        fields = vars(record)
        if self.settings.descriptor is None:
            return
        if fields.get("event") in FORWARDED_EVENTS and not self.common_settings.dryrun:
            name = fields["event"]
        elif record.levelno >= ERROR:
            name = "error"
        else:
            return
        event = {
            "event": name,
            "message": record.getMessage() if name == "error" else "",
            # Snakemake spells this field differently in different events.
            "job": fields.get("jobid", fields.get("job_id")),
            "rule": fields.get("rule_name"),
            "key": dict(fields.get("wildcards") or {}).get("key"),
            "logs": list(fields.get("log") or ()),
        }
        with suppress(BrokenPipeError):  # The reader may have been killed.
            os.write(self.settings.descriptor, f"{json.dumps(event)}\n".encode())
