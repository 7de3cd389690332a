"""The predict command."""

from id3spark import progress
from id3spark.cli import flags
from id3spark.cli.command import Result, Run, command


@command
@flags.input_table
@flags.saved_model
@flags.flag("output", "Where the scored table goes.", required=True, metavar="PATH")
@flags.overwrite
@flags.switch("probabilities", "Add a column probability_CLASS for each class.")
@flags.threshold
def predict(run: Run) -> Result:
    """Score a table: write its rows with a prediction and a confidence."""
    from id3spark.evaluation.report import unseen_remark
    from id3spark.spark.output import PathOutput
    from id3spark.spark.watch import Watch

    model = run.load()
    run.check_apart(run.output, "output")
    output = PathOutput(run.files(run.output), run.output, run.overwrite)
    output.check()
    watch = Watch(model.classifier, run.source().frame)
    output.write(model.predict(watch.frame, probabilities=run.probabilities, threshold=run.threshold))
    met = watch.result()
    for name, count in met.unseen.items():
        progress.note(unseen_remark(name, count))
    figures = {"rows": met.rows, "output": run.output, "unseen": met.unseen, "missing": met.missing}
    return Result(f"Scored {progress.plural(met.rows, 'row')} into {run.output}", figures)
