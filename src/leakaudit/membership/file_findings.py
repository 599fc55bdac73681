"""The findings on what a model's file keeps outright."""

import math
from dataclasses import replace

from leakaudit.core.pool import Pool
from leakaudit.errors import listing
from leakaudit.findings import Estimate, Finding, Status
from leakaudit.membership.model_file import FileContents, KeptColumn
from leakaudit.stats.figures import proportion

THREAT_MODEL = (
    "Whoever has the model's file can also read what it keeps, with no record and no query."
)
IF_SERVED = "If only its predictions are ever served, audit again with access='scores'."
REMEDY = (
    "Drop a column that identifies people. In any other, keep only the values that at least 10"
    " people have: run harden, or give those to the encoder as its categories. Its min_frequency"
    f" is not enough, since it keeps the rare values' names. {IF_SERVED}"
)
MOST_NAMED = 5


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
            "No table or array in the model holds members' rows beyond what chance explains.",
        )
        return Finding(code, Status.NONE_DETECTED, title, detail, role="attack")
    keeper = f"{' and '.join(rows.keepers)} keeps {rows.kept:,} training rows. " * bool(rows.kept)
    detail = keeper + f"The rows of {count:,} members can be read from the file." * bool(count)
    return Finding(
        code,
        Status.LEAK,
        "The model's file holds training rows",
        detail.strip(),
        "Remove the data from the model if it predicts without them, or else use a kind of model"
        f" that keeps no rows. {IF_SERVED}",
        THREAT_MODEL,
        {"members_stored": proportion(count, int(pool.is_member.sum()))} if count else {},
        role="attack",
        summary=f"The model's file holds training rows. {detail}".strip(),
    )


def _values(file: FileContents, pool: Pool) -> Finding:
    code, members = "membership.stored_values", int(pool.is_member.sum())
    if not file.columns:
        title = "No one person's values in the file"
        detail = "Values that one member alone has are in the file no more than chance explains."
        return Finding(code, Status.NONE_DETECTED, title, detail, role="attack")
    if not (shown := [column for column in file.columns if column.evidence == "members"]):
        reasons = {
            "exact": " A list in the file is exactly the members' values. If it was learned from"
            " them it gives those people away, but they are too few to rule out chance.",
            "everyone": " The file lists most people's own values, whether or not they are members,"
            " as when categories are made before the data is split.",
        }
        detail = _counts(file.columns) + "".join(
            reason for kind, reason in reasons.items() if kind in {c.evidence for c in file.columns}
        )
        title = "The model's file may hold one person's values"
        return Finding(
            code, Status.INCONCLUSIVE, title, detail, REMEDY, THREAT_MODEL, role="attack"
        )
    share = Estimate.exact(int(file.by_value.sum()) / members, members)
    return Finding(
        code,
        Status.LEAK,
        "The model's file holds one person's values",
        f"{_counts(shown)} Whoever knows such a value can see that its owner was in the data.",
        REMEDY,
        THREAT_MODEL,
        role="attack",
        summary=f"The model's file holds {sum(column.values for column in shown):,} value(s) that"
        f" only one person has, from the column(s) {listing([column.name for column in shown])}.",
        # Those people are exposed for certain, so this is never graded low.
        exposure=replace(share, high=math.inf),
    )


def _counts(columns: list[KeptColumn]) -> str:
    sentences = [
        f"From the column {column.name!r}, the file keeps {column.values:,} value(s) that one"
        f" member alone has, of {column.members:,} member(s), and {column.others:,} of the"
        f" {column.others_sought:,} that one non-member alone has."
        for column in columns[:MOST_NAMED]
    ]
    more = len(columns) - MOST_NAMED
    return " ".join(sentences) + f" It also keeps values from {more:,} more column(s)." * (more > 0)
