"""A training's curve, and its three forms: a table, a chart and TensorBoard's events."""

import io
from typing import NamedTuple

from tensorboard.compat.proto import event_pb2, summary_pb2
from tensorboard.summary.writer.record_writer import RecordWriter


class Point(NamedTuple):
    """The end of a round, the mean score of its episodes, and its diagnostics. Rounds of release 0.2 have none."""

    steps: int
    seconds: float
    score: float
    entropy: float | None = None
    kl: float | None = None
    clipped_share: float | None = None
    value_loss: float | None = None
    explained_variance: float | None = None


Curve = list[Point]
MEASURES = Point._fields[2:]


def reached(curve: Curve) -> Point:
    return curve[-1] if curve else Point(0, 0.0, 0.0)


def to_table(curve: Curve) -> bytes:
    rows = [Point._fields, *(["" if value is None else str(value) for value in point] for point in curve)]
    return "".join(",".join(row) + "\n" for row in rows).encode()


def from_table(text: str) -> Curve:
    """Raises ValueError or TypeError for any other text."""
    rows = (line.split(",") for line in text.splitlines()[1:])
    return [
        Point(int(steps), float(seconds), float(score), *(float(value) if value else None for value in others))
        for steps, seconds, score, *others in rows
    ]


def to_events(curve: Curve) -> bytes:
    """Records that can be appended to an event file. Their clock is the training's own."""
    writer = RecordWriter(content := io.BytesIO())
    for point in curve:
        known = ((name, value) for name in MEASURES if (value := getattr(point, name)) is not None)
        values = [summary_pb2.Summary.Value(tag=f"train/{name}", simple_value=value) for name, value in known]
        event = event_pb2.Event(wall_time=point.seconds, step=point.steps, summary=summary_pb2.Summary(value=values))
        writer.write(event.SerializeToString())
    return content.getvalue()


def to_chart(curve: Curve) -> bytes:
    from matplotlib.figure import Figure
    from matplotlib.ticker import SymmetricalLogLocator

    figure = Figure((9, 5.5), layout="constrained")
    panels = figure.subplot_mosaic([["score"] * (len(MEASURES) - 1), list(MEASURES[1:])], height_ratios=(5, 2))
    for name, axes in panels.items():
        axes.plot([point.steps / 1e6 for point in curve], [getattr(point, name) for point in curve])
        axes.set_title("KL" if name == "kl" else name.replace("_", " "), fontsize="medium")
        axes.grid(which="both", alpha=0.3)
    panels["score"].set(title="", xlabel="million steps", ylabel="mean score in training", yscale="symlog")
    panels["score"].yaxis.set_major_locator(SymmetricalLogLocator(base=10, linthresh=1, subs=(1, 2, 5)))
    panels["score"].yaxis.set_major_formatter("{x:g}")
    figure.savefig(content := io.BytesIO(), format="png")
    return content.getvalue()
