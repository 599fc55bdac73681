"""The definitions, written as slowly and plainly as possible. A row is a dict."""

import math
from collections import Counter, defaultdict
from itertools import accumulate, product

import pandas as pd

# It stands for a missing secret, and sorts last as one does.
BLANK = 4


def classes(rows, quasi):
    found = defaultdict(list)
    for row in rows:
        found[tuple(row[name] for name in quasi)].append(row)
    return list(found.values())


def size(rows):
    return len({row["who"] for row in rows})


def held(rows):
    """A person who has a value several times counts once."""
    return Counter(value for _, value in {(row["who"], row["s"]) for row in rows})


def filled(rows):
    return [row for row in rows if row["s"] != BLANK]


def secrets(rows):
    return held(filled(rows))


def as_table(rows):
    table = pd.DataFrame(rows)
    return table.assign(s=table["s"].astype("Int64").mask(table["s"] == BLANK))


def is_homogeneous(rows):
    return max(secrets(rows).values(), default=-1) == size(filled(rows))


def entropy_l(rows):
    counts = secrets(rows)
    return bool(counts) * math.exp(
        -sum(n / counts.total() * math.log(n / counts.total()) for n in counts.values())
    )


def recursive_ratio(rows, diverse):
    counts = sorted(secrets(rows).values(), reverse=True)
    return counts[0] / sum(counts[diverse - 1 :]) if len(counts) >= diverse else math.inf


def distance(rows, table, kind):
    """The hierarchy pairs the values: 0 with 1, and 2 with 3."""
    part, whole = held(rows), held(table)
    extra = {v: part[v] / part.total() - whole[v] / whole.total() for v in sorted(whole)}
    if kind == "equal":
        return sum(map(abs, extra.values())) / 2
    if kind == "ordered":
        return sum(map(abs, accumulate(extra.values()))) / max(1, len(extra) - 1)
    # Li, Li and Venkatasubramanian (2007): each node moves what it can among its children.
    pairs = [[extra.get(value, 0) for value in pair] for pair in ((0, 1), (2, 3), (BLANK,))]
    nodes = [(1 / 2, pair) for pair in pairs] + [(1, list(map(sum, pairs)))]
    return sum(
        height * min(sum(e for e in below if e > 0), -sum(e for e in below if e < 0))
        for height, below in nodes
    )


def passes(rows, table, k, l=1, diversity="distinct", c=None, t=1, distance_name="equal"):  # noqa: E741
    varied = {
        "distinct": max(1, len(secrets(rows))) >= l,
        "entropy": entropy_l(rows) >= l - 1e-9,
        "recursive": c is not None and recursive_ratio(rows, l) < c,
    }
    return (
        size(rows) >= k
        and varied[diversity]
        and not (l > 1 and is_homogeneous(rows))
        and distance(rows, table, distance_name) <= t + 1e-9
    )


def surviving(rows, quasi, rule):
    """Suppresses the classes that are too small or too alike, and then whatever fails."""
    least = rule.get("l", 1)
    left = [
        c for c in classes(rows, quasi) if size(c) >= rule["k"] and max(1, len(secrets(c))) >= least
    ]
    while True:
        table = [row for each in left for row in each]
        if len(passing := [c for c in left if passes(c, table, **rule)]) == len(left):
            return left
        left = passing


def best_cost(rows, trees, rule, limit, objective):
    """Tries every choice of levels. `trees` maps a column to each value's labels."""
    n, costs = len(rows), []
    for levels in product(*(range(len(tree[0])) for tree in trees.values())):
        label = {
            name: {labels[0]: labels[level] for labels in tree}
            for (name, tree), level in zip(trees.items(), levels, strict=True)
        }
        coarse = [
            row | {name: label[name][row[name]] for name in trees} | {"was": row} for row in rows
        ]
        left = surviving(coarse, trees, rule)
        kept = [row for each in left for row in each]
        if not kept or n - len(kept) > limit:
            continue
        cost = sum(len(each) ** 2 for each in left) + n * (n - len(kept))
        if objective != "discernibility":
            cost = sum(_column_cost(coarse, kept, name, objective) for name in trees)
        costs.append(cost / (n * len(trees)) if objective == "loss" else cost)
    return min(costs, default=None)


def _column_cost(rows, kept, name, objective):
    own = Counter(row["was"][name] for row in rows)
    cost = 0
    for row in rows:
        covered = [other for other in rows if other[name] == row[name]] if row in kept else rows
        if objective == "entropy":
            cost += math.log2(len(covered) / own[row["was"][name]])
        elif row in kept:
            cost += (len({other["was"][name] for other in covered}) - 1) / max(1, len(own) - 1)
        else:
            cost += 1
    return cost
