"""`leakaudit model`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from leakaudit.cli import options as o


def command(
    model: o.Model,
    members: o.Members,
    nonmembers: o.Nonmembers,
    label: o.Label,
    names: o.Names = None,
    out: o.Out = o.AUDIT_FOLDER,
    train: o.Train = None,
    module: o.Module = None,
    trust: o.Trust = False,
    access: o.Access = None,
    knows: Annotated[float, Option(help="The share of all rows that the attacker holds.")] = 1.0,
    attacks: o.Attacks = None,
    shadows: o.Shadows = None,
    budget: Annotated[
        str | None, Option(metavar="TIME", help="Time to spend, such as 90s, 5m or 2h.")
    ] = None,
    fleets: Annotated[bool, Option(help="Whether to use faster trainers where they exist.")] = True,
    label_queries: Annotated[
        int, Option(help="Queries per record for the label-only attack.")
    ] = 64,
    augment: Annotated[
        str | None,
        Option(metavar="N|MODULE:NAME", help="Draws of the recipe's augmentation, or yours."),
    ] = None,
    outputs: o.Outputs = None,
    classes: o.Classes = None,
    sample_weight: o.SampleWeight = None,
    by: o.By = None,
    person: o.Person = None,
    ids: o.Ids = None,
    outsider: Annotated[
        bool, Option("--outsider", help="Add the attacks of ML-Leaks and Shokri et al.")
    ] = False,
    outsider_data: Annotated[
        Path | None,
        Option(metavar=o.FILE, help="Other records from the same source, for their shadows."),
    ] = None,
    outsider_train: Annotated[
        str | None, Option(metavar=o.FUNCTION, help="Their shadows' recipe, or 'combining'.")
    ] = None,
    transfer_data: Annotated[
        Path | None, Option(metavar=o.FILE, help="An unrelated data set.")
    ] = None,
    transfer_label: Annotated[
        str | None, Option(metavar=o.COLUMN, help="Its label. Default: --label.")
    ] = None,
    statistic: Annotated[str, Option(help="Adversary 3's: max, std or entropy.")] = "max",
    max_tpr: o.MaxTpr = None,
    at_fpr: o.AtFpr = None,
    fail_on_leak: o.FailOnLeak = False,
    claimed_epsilon: o.ClaimedEpsilon = None,
    member_share: o.MemberShare = 0.1,
    protocol: Annotated[str | None, Option(help="An endpoint's: mlflow or kserve.")] = None,
    output: Annotated[
        str | None, Option(metavar="NAME", help="The ONNX or endpoint output to attack.")
    ] = None,
    token_variable: Annotated[
        str | None,
        Option(metavar="NAME", help="The variable with its token. Default: LEAKAUDIT_TOKEN."),
    ] = None,
    batch_size: Annotated[int | None, Option(help="Records per request. Default: 256.")] = None,
    max_queries: Annotated[int | None, Option(help="The most records to send in this run.")] = None,
    rate: Annotated[float | None, Option(help="The most requests per second.")] = None,
    timeout: Annotated[
        float | None, Option(help="Seconds to wait for an answer. Default: 60.")
    ] = None,
    retries: Annotated[int | None, Option(help="Further attempts per request. Default: 5.")] = None,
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

    check_output_folder(out, [Path(model), members, nonmembers, outsider_data, transfer_data])
    files, groups = [members, nonmembers, outsider_data], o.listed(by) or []
    loaded = load(
        *(model, files, label, names, train, module, trust, [person, ids], sample_weight, groups),
        protocol=protocol,
        output=output,
        token_variable=token_variable,
        batch_size=batch_size,
        max_queries=max_queries,
        rate=rate,
        timeout=timeout,
        retries=retries,
    )
    attacker = None
    if outsider or outsider_data or outsider_train or transfer_data or statistic != "max":
        attacker = Outsider(
            data=loaded.sets[2] if outsider_data else None,
            train=outsider_train if outsider_train == COMBINING else imported(outsider_train),
            transfer=read_sets(None, [transfer_data], transfer_label or label)[0][0]
            if transfer_data
            else None,
            statistic=statistic,
        )
    report = audit_model(
        loaded.model,
        loaded.sets[0],
        loaded.sets[1],
        attacks=o.listed(attacks),
        outsider=attacker,
        augment=int(augment) if augment and augment.isdecimal() else imported(augment),
        classes=loaded.classes(classes),
        by={name: loaded.pair(name) for name in groups},
        cache=out / "private",
        train=loaded.train,
        person=loaded.pair(person),
        ids=loaded.pair(ids),
        sample_weight=loaded.weights(sample_weight),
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
    finish(report, out)
