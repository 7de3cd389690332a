"""The show command."""

import click

from id3spark.cli import flags
from id3spark.cli.command import Result, Run, command


@command
@flags.saved_model
@flags.flag("format", "Default: text.", type=click.Choice(["text"]), default="text")
@flags.flag("output", "Write here instead of printing.", metavar="FILE")
@flags.overwrite
@flags.flag("depth", "Show the tree down to this depth.", type=click.IntRange(0))
@flags.switch("all", "Print the whole tree, however large.")
@flags.threshold
def show(run: Run) -> Result:
    """Print a saved model."""
    from id3spark.api import Model, write_file

    run.check_file("output", run.overwrite)
    model = Model(run.load().classifier.at_threshold(run.threshold))
    brief = run.format == "text" and not (run.all or run.output) and run.depth is None
    text = str(model) if brief else model.export(run.format, depth=run.depth)
    figures = {
        "format": run.format,
        "leaves": model.n_leaves,
        "depth": model.depth,
        "importances": model.importances,
    }
    if run.output:
        write_file(run.output, text.encode() + b"\n", run.overwrite, "output")
        return Result(f"Wrote {run.output}", figures | {"output": run.output})
    return Result(text, figures | {"text": text})
