"""Reads a panel's numbers back from its marks, as rows with the names of results.csv."""

import numpy as np
import pytest

Z_95 = 1.96


def near(value, tolerance=0):
    """What a cell must equal. A mark at NaN is not drawn, and its cell is empty."""
    return None if np.isnan(value) else pytest.approx(value, rel=1e-6, abs=tolerance)


def named_lines(axis):
    """{label: [points, 2]} for the measured curves."""
    lines = {line.get_label(): line.get_xydata() for line in axis.lines}
    return {label: points for label, points in lines.items() if label != "Predicted" and not label.startswith("_")}


def curves(axis):
    rows = []
    for (label, points), band in zip(named_lines(axis).items(), axis.collections, strict=True):
        x, y = points[-1]
        row = {"trial": label, "measured": near(y), "standard_error": _standard_error(band, x)}
        if "time" in axis.get_xlabel():
            row["seconds"] = near(x)
        else:
            (line,) = [line for line in axis.lines if line.get_label() == label]
            row["step"] = x
            row["predicted"] = near(_predicted(axis, line)[-1])
        rows.append(row)
    return rows


def scan(axis):
    rows = []
    for arm in axis.containers:
        line, (low, high), _ = arm.lines
        errors = (high.get_xydata()[:, 1] - low.get_xydata()[:, 1]) / (2 * Z_95)
        for mean, error, predicted in zip(line.get_xydata()[:, 1], errors, _predicted(axis, line), strict=True):
            rows.append(
                {
                    "trial": arm.get_label(),
                    "measured": near(mean),
                    "standard_error": near(error),
                    "predicted": near(predicted),
                }
            )
    return rows


def histogram(axis):
    """The bins place each run to within half their width."""
    heights, edges, _ = axis.patches[0].get_data()
    width = edges[1] - edges[0]
    centres = edges[:-1] + width / 2
    mean = (heights * width) @ centres
    variance = (heights * width) @ (centres - mean) ** 2
    x, density = axis.lines[0].get_xydata().T
    visible = density > 1e-9 * density.max()
    curvature = np.polyfit(x[visible], np.log(density[visible]), 2)[0]
    row = {
        "step": int(axis.get_title().removeprefix("n = ").replace(",", "")),
        "mean": near(mean, width / 2),
        "deviation": near(variance**0.5, width / 2),
        "predicted_deviation": near((-2 * curvature) ** -0.5),
    }
    return [row]


def spectrum(axis):
    parts = np.sort(axis.collections[0].get_offsets()[:, 0])
    return [{"matrix": axis.get_title(), "largest_real_part": parts[-1], "next": parts[-2]}]


def envelope(axis):
    """For a study that is short and has few runs, so that every path is shown and counts whole."""
    *paths, _median, edge = (line.get_xydata()[:, 1] for line in axis.lines)
    row = {
        "envelope": near(edge[0]),
        "median_of_path_maxima": near(np.median([path.max() for path in paths])),
        "share_inside_at_end": np.mean([path[-1] <= edge[0] for path in paths]),
    }
    return [row]


def bias(axis):
    return [
        {"trial": label, "step": x, "bias": near(y), "standard_error": _standard_error(band, x)}
        for (label, points), band in zip(named_lines(axis).items(), axis.collections, strict=True)
        for x, y in points
        if x >= 100 and np.log10(x).is_integer()
    ]


def differences(axis):
    rows = []
    for bar in axis.containers:
        point, (low, high), _ = bar.lines
        numbers = [near(mark.get_xydata()[0, 0]) for mark in (point, low, high)]
        rows.append(dict(zip(("less_first", "low", "high"), numbers, strict=True)))
    return rows


def episodes(axis):
    """The numbers of these three are checked in test_control_studies.py."""
    return [{"trial": label} for label, points in named_lines(axis).items() if len(points)]


def policy(axis):
    return [{}] if axis.images else []


def values(axis):
    return [{}] if named_lines(axis) else []


READERS = {
    reader.__name__: reader
    for reader in (curves, scan, histogram, spectrum, envelope, bias, differences, episodes, policy, values)
}


def _standard_error(band, x):
    corners = np.concatenate([path.vertices for path in band.get_paths()])
    return near(np.ptp(corners[corners[:, 0] == x, 1]) / (2 * Z_95))


def _predicted(axis, measured):
    """The dashed line in a measured line's colour, or NaN at each of its points if there is none."""
    for line in axis.lines:
        if line.get_linestyle() == "--" and line.get_color() == measured.get_color():
            return line.get_xydata()[:, 1]
    return np.full(len(measured.get_xdata()), np.nan)
