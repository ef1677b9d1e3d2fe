import sys
from typing import Annotated

from typer import Option


def demo(
    output: Annotated[str, Option(metavar="DIR", help="The folder to write.")] = "runs/demo",
) -> None:
    """Generate synthetic nuScenes data, score two models on it and compare them."""
    import highbeam
    from highbeam.storage import files
    from highbeam.synthetic.demo import SPLIT, write_demo_data

    folder = files.join(output, "synthetic")
    print(f"Writing synthetic data to {folder}", file=sys.stderr)
    data = write_demo_data(files.absolute(folder))
    runs = []
    for model, predictions in (("baseline", data.baseline), ("candidate", data.candidate)):
        run = highbeam.evaluate(
            "nuscenes",
            truth=data.truth,
            split=SPLIT,
            predictions=predictions,
            output=files.join(output, model),
            overwrite=True,
        )
        print(f"The synthetic {model} model\n\n{run.manifest.summary}\n")
        runs.append(run.path)
    comparison = highbeam.compare(*runs, output=files.join(output, "comparison"))
    print(f"{comparison.summary}\n")
    print(f"Open {files.join(output, 'comparison', 'report.html')} for what changed,")
    print(f"and {files.join(output, 'candidate', 'report.html')} for why.")
