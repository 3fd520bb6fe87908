"""A frame's columns and what describes them are paired by label."""

import numpy as np
import pandas as pd
import pytest

import curvetest as ct


@pytest.fixture
def study():
    rng, names = np.random.default_rng(0), [f"mouse{number}" for number in range(24)]
    sheet = pd.DataFrame(
        {"day": np.arange(24) // 2, "diet": ["chow", "fat"] * 12, "size": rng.uniform(1, 4, 24)}, names
    )
    counts = pd.DataFrame(rng.poisson((5 + sheet.day) * sheet["size"], (3, 24)), list("abc"), names)
    return counts, sheet, sheet.sample(frac=1, random_state=0)


def compared(x, counts, **options):
    return ct.screen("equality", x, counts, family="poisson", pool=False, **options)


def test_sheets_series_and_frames_in_another_order_are_paired_by_label(study):
    counts, sheet, mixed = study
    sizes = np.outer([1, 2, 3], sheet["size"]) ** [[1], [0.5], [0]]
    named = {"group": "diet", "exposure": "size"}
    expected = compared("day", counts, data=sheet, **named)
    for found in [
        compared("day", counts, data=mixed, **named),
        compared("day", counts, data=dict(mixed.items()), **named),
        compared("day", counts, data=sheet, group="diet", exposure=mixed["size"]),
        compared(mixed.day, counts, group=[mixed.diet], exposure=sheet["size"].to_numpy()),
    ]:
        pd.testing.assert_frame_equal(found, expected)
    own = pd.DataFrame(sizes, counts.index, counts.columns).loc[::-1, mixed.index]
    found, expected = (compared("day", counts, data=sheet, group="diet", exposure=given) for given in (own, sizes))
    pd.testing.assert_frame_equal(found, expected)


def test_other_labels_are_paired_by_position(study):
    counts, sheet, _ = study
    found, expected = (compared("day", counts, data=given, group="diet") for given in (sheet.reset_index(), sheet))
    pd.testing.assert_frame_equal(found, expected)


@pytest.mark.parametrize(("labels", "doubt"), [(range(24), "mere row numbers"), (list("abcdef") * 4, "repeated")])
def test_labels_that_leave_the_pairing_in_doubt_are_refused(study, labels, doubt):
    counts, sheet = study[0].set_axis(labels, axis=1), study[1].set_axis(labels)
    assert (compared("day", counts, data=sheet, group="diet").status == "ok").all()
    with pytest.raises(ct.InputError, match=f"data has the labels of y in another order, and .* {doubt}"):
        compared("day", counts, data=sheet[::-1], group="diet")
