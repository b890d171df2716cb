# The measurements behind each rule's figures are in docs/cluster.md.


def growing(base, per_unit=0, units=lambda wildcards: 0):
    """A resource that grows with the job's size, and doubles with each retry."""
    return lambda wildcards, attempt: int(base + per_unit * units(wildcards)) * 2 ** (attempt - 1)


def thousand_periods(wildcards):
    return max(facts.periods for facts in plan.assets.values()) / 1000


def fit_seconds(wildcards):
    return plan.fit_batches[wildcards.batch].seconds


def score_seconds(wildcards):
    return plan.score_batches[wildcards.batch].seconds


def all_cells(wildcards):
    return plan.cells


def finished(markers):
    """The plan says which jobs are out of date, so the times of their markers mean nothing."""
    return [ancient(str(marker)) for marker in markers]
