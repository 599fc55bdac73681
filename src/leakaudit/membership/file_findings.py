"""The findings on what a model's file keeps outright."""

import math
from dataclasses import replace

from leakaudit.core.pool import Pool
from leakaudit.findings import Estimate, Finding, Status
from leakaudit.membership.model_file import FileContents
from leakaudit.stats.figures import proportion

THREAT_MODEL = (
    "Whoever has the model's file can also read what it keeps, with no record and no query."
)
IF_SERVED = "If only its predictions are ever served, audit again with access='scores'."


def file_findings(file: FileContents, pool: Pool) -> list[Finding]:
    findings = [_rows(file, pool), _values(file, pool)]
    if (sizes := file.leaf_sizes) is not None:
        single = int((sizes == 1).sum())
        findings.append(
            Finding(
                "membership.single_leaves",
                Status.NONE_DETECTED,
                "Leaves that hold one row" if single else "No leaf holds one row",
                f"{single:,} of the {len(sizes):,} leaves in the file were grown on a single row."
                + " Each gives that row's label, and ranges for its features." * bool(single),
                "Set a smallest leaf size, such as min_samples_leaf=10, before releasing the file."
                * bool(single),
                role="note",
            )
        )
    return findings


def _rows(file: FileContents, pool: Pool) -> Finding:
    code, rows, count = "membership.stored_rows", file.rows, int(file.by_row.sum())
    if not file.holds_rows:
        title, detail = (
            "No training rows in the file",
            "No array in the model holds a member's row.",
        )
        return Finding(code, Status.NONE_DETECTED, title, detail, role="attack")
    keeper = f"{' and '.join(rows.keepers)} keeps {rows.kept:,} training rows. " * bool(rows.kept)
    detail = keeper + f"The rows of {count:,} members can be read from the file." * bool(count)
    return Finding(
        code,
        Status.LEAK,
        "The model's file holds training rows",
        detail.strip(),
        f"Don't release the file, or use a kind of model that keeps no rows. {IF_SERVED}",
        THREAT_MODEL,
        {"members_stored": proportion(count, int(pool.is_member.sum()))} if count else {},
        role="attack",
        summary=f"The model's file holds training rows. {detail}".strip(),
    )


def _values(file: FileContents, pool: Pool) -> Finding:
    code, members = "membership.stored_values", int(pool.is_member.sum())
    if not file.values:
        title = "No one person's values in the file"
        detail = "No encoder or vocabulary in the model keeps a value that only one member has."
        return Finding(code, Status.NONE_DETECTED, title, detail, role="attack")
    share = Estimate.exact(int(file.by_value.sum()) / members, members)
    return Finding(
        code,
        Status.LEAK,
        "The model's file holds one person's values",
        f"An encoder or vocabulary keeps {file.values:,} value(s) that one member has and nobody"
        " else here does. Whoever knows such a value can see that its owner was in the data.",
        "Declare the categories or vocabulary beforehand, or merge rare values before fitting"
        f" (min_df for words; an encoder's min_frequency still keeps their names). {IF_SERVED}",
        THREAT_MODEL,
        role="attack",
        summary=f"The model's file holds {file.values:,} value(s) that only one person has.",
        # Those people are exposed for certain, so this is never graded low.
        exposure=replace(share, high=math.inf),
    )
