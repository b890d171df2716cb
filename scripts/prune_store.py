"""Delete the job outputs, logs and saved fits that the study no longer needs from its cache, the store.

Snakemake runs this for the rule `prune_store` in workflow/rules/publish.smk. It runs after the last results have been
published, and deletes no published result.
"""

from volgrid.pipeline.job_log import logged
from volgrid.pipeline.plan import JobPlan
from volgrid.pipeline.pruning import prune

with logged(snakemake.log[0]):
    prune(JobPlan.read(snakemake.params.plan_file))
