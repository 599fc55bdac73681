"""`leakaudit model`"""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

from leakaudit.cli import options as o


@dataclass(frozen=True)
class EndpointOptions:
    protocol: Annotated[str | None, Option(help="The endpoint's API: mlflow or kserve.")] = None
    output: Annotated[
        str | None, Option(metavar="NAME", help="The ONNX or endpoint output to attack.")
    ] = None
    token_variable: Annotated[
        str | None,
        Option(metavar="NAME", help="The variable with the token. Default: LEAKAUDIT_TOKEN."),
    ] = None
    batch_size: Annotated[int | None, Option(help="Records per request. Default: 256.")] = None
    max_queries: Annotated[int | None, Option(help="The most records to send in this run.")] = None
    rate: Annotated[float | None, Option(help="The most requests per second.")] = None
    timeout: Annotated[float | None, Option(help="Seconds to wait per answer. Default: 60.")] = None
    retries: Annotated[int | None, Option(help="Further attempts per request. Default: 5.")] = None


@o.with_groups
def command(
    *,
    inputs: o.ModelInputs,
    access: o.Access = None,
    knows: Annotated[float, Option(help="The share of all rows that the attacker holds.")] = 1.0,
    attacks: o.Attacks = None,
    shadows: o.Shadows = None,
    budget: Annotated[
        str | None, Option(metavar="TIME", help="Time to spend, such as 90s, 5m or 2h.")
    ] = None,
    fleets: o.Fleets = True,
    label_queries: Annotated[int, Option(help="The label-only attack's queries per record.")] = 64,
    augment: Annotated[
        str | None,
        Option(metavar="N|MODULE:NAME", help="Draws of the recipe's augmentation, or yours."),
    ] = None,
    outputs: o.Outputs = None,
    classes: o.Classes = None,
    by: o.By = None,
    outsider: Annotated[
        bool, Option("--outsider", help="Add the attacks of ML-Leaks and Shokri et al.")
    ] = False,
    outsider_data: Annotated[
        Path | None,
        Option(metavar=o.FILE, help="Other records from the same source, for outsiders."),
    ] = None,
    outsider_train: Annotated[
        str | None, Option(metavar=o.FUNCTION, help="The outsiders' recipe, or 'combining'.")
    ] = None,
    transfer_data: Annotated[
        Path | None, Option(metavar=o.FILE, help="An unrelated data set, for ML-Leaks 2.")
    ] = None,
    transfer_label: Annotated[
        str | None, Option(metavar=o.COLUMN, help="The label in --transfer-data. Default: --label.")
    ] = None,
    statistic: Annotated[str, Option(help="ML-Leaks 3 uses max, std or entropy.")] = "max",
    max_tpr: o.MaxTpr = None,
    at_fpr: o.AtFpr = None,
    fail_on_leak: o.FailOnLeak = False,
    claimed_epsilon: o.ClaimedEpsilon = None,
    member_share: o.MemberShare = 0.1,
    endpoint: EndpointOptions,
    seed: o.Seed = 0,
    n_jobs: o.Jobs = -1,
    cluster: o.Cluster = None,
) -> None:
    """Audit a trained model for membership leakage."""
    from leakaudit.cli.loading import imported
    from leakaudit.cli.output import check_output_folder, finish
    from leakaudit.cli.sets import load, read_sets
    from leakaudit.membership.audit import audit_model
    from leakaudit.membership.outsiders.settings import COMBINING, Outsider

    check_output_folder(inputs.out, [*inputs.paths, outsider_data, transfer_data])
    groups = o.listed(by) or []
    loaded = load(inputs, outsider_data, groups, **asdict(endpoint))
    attacker = None
    if outsider or outsider_data or outsider_train or transfer_data or statistic != "max":
        transfer = transfer_data and read_sets(
            None, [transfer_data], transfer_label or inputs.label
        )
        attacker = Outsider(
            data=loaded.sets[2] if outsider_data else None,
            train=outsider_train if outsider_train == COMBINING else imported(outsider_train),
            transfer=transfer.sets[0] if transfer else None,
            statistic=statistic,
        )
    report = audit_model(
        *loaded.positional,
        attacks=o.listed(attacks),
        outsider=attacker,
        augment=int(augment) if augment and augment.isdecimal() else imported(augment),
        classes=loaded.classes(classes),
        by={name: loaded.pair(name) for name in groups},
        cache=inputs.out / "private",
        train=loaded.train,
        person=loaded.pair(inputs.person),
        ids=loaded.pair(inputs.ids),
        sample_weight=loaded.weights(inputs.sample_weight),
        access=access,
        knows=knows,
        shadows=shadows,
        budget=budget,
        fleets=fleets,
        label_queries=label_queries,
        outputs=outputs,
        max_tpr=max_tpr,
        at_fpr=at_fpr,
        fail_on_leak=fail_on_leak,
        claimed_epsilon=claimed_epsilon,
        member_share=member_share,
        seed=seed,
        n_jobs=n_jobs,
        cluster=cluster,
    )
    finish(report, inputs.out)
