"""The evaluate command."""

from id3spark.cli import flags
from id3spark.cli.command import Result, Run, command


@command
@flags.input_table
@flags.saved_model
@flags.threshold
@flags.flag("weight", "A column of row weights.", metavar="COLUMN")
def evaluate(run: Run) -> Result:
    """Measure a model on a table that has the label."""
    evaluation = run.load().evaluate(run.source(), threshold=run.threshold, weight=run.weight)
    return Result(str(evaluation), evaluation.to_dict())
