# The measurements behind each rule's figures are in docs/cluster.md.


def growing(base, per_unit=0, units=lambda wildcards: 0):
    """A resource that grows with the job's size, and doubles with each retry."""
    return lambda wildcards, attempt: int(base + per_unit * units(wildcards)) * 2 ** (attempt - 1)


def thousand_periods(wildcards):
    return plan.fits[f"{wildcards.job}/{wildcards.key}"]["periods"] / 1000


def cells_per_asset(wildcards):
    return len(CELLS) / len(plan.assets)


def all_cells(wildcards):
    return len(CELLS)
