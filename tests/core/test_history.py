from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from mcbc_spark import MCBCClassifier, UsageError
from mcbc_spark.core.data.batch import Batch
from mcbc_spark.core.data.rows import LocalRows
from mcbc_spark.core.history import attach
from mcbc_spark.core.history.choice import Pace, windows_for
from mcbc_spark.core.history.in_memory import history_columns
from mcbc_spark.core.history.late_labels import refuse_late_labels
from mcbc_spark.core.history.log import read_log
from tests.in_process import source_of
from tests.logs import every_feature, plain_features, random_log


def computed(history, rows, past):
    sides = ({name: pa.array(side[name], from_pandas=True) for name in side} for side in (rows, past))
    return pd.DataFrame({name: column.to_numpy(False) for name, column in history_columns(history, *sides).items()})


def assert_equal(found, expected):
    pd.testing.assert_frame_equal(*(one.reset_index(drop=True) for one in (found, expected)), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(("seed", "delay"), list(enumerate([0, 0.25, 2, 7])))
def test_the_features_are_those_of_a_plain_reference(seed, delay):
    log, history = random_log(seed), every_feature(delay)
    assert_equal(computed(history, log, log[:0]), plain_features(history, log, log))


@pytest.mark.parametrize(("seed", "delay"), list(enumerate([0, 1, 4])))
def test_a_log_split_by_entity_and_time_gives_the_same_bits(seed, delay):
    frame, history = random_log(seed, 1200), every_feature(delay)
    hashes = {f"e{at}": pa.array(pd.factorize(frame[name])[0] + 1) for at, name in enumerate(history.entities)}
    given = {"time": frame["at"], "v0": frame.amount, "label": frame.label}
    log = read_log(history, hashes | {name: pa.array(one) for name, one in given.items()})
    rows, whole = LocalRows(log.add(key=np.arange(len(log)))), attach.Log(LocalRows(log), len(log), log)
    together, apart = (attach.attach(history, rows, whole, groups).collect() for groups in (1, 24))
    for name in together.columns:
        np.testing.assert_array_equal(apart[name], together[name], err_msg=name)
    routes = attach._Routes.of("card", log, 24)
    assert np.bincount(routes.group(log)).max() < len(log) / 5


def test_a_period_of_a_busy_entity_gets_few_of_its_rows_whatever_the_window():
    history = every_feature(0)
    history = history.keeping([replace(history.features[0], window=10**6)])
    log = Batch({"entity card": np.ones(100_000, dtype=np.int64)}, instant=np.arange(100_000.0) * 1e6)
    routes = attach._Routes.of("card", log, 50)
    sent = LocalRows(log.add(group=routes.group(log))).regroup(
        lambda rows: attach._for_later_periods(history, routes, rows), 1
    )
    assert np.bincount(sent.collect().group)[:-1].max() < 2_200


@pytest.mark.parametrize("seed", range(3))
def test_no_later_row_and_no_young_label_changes_a_bit(seed):
    log, history, now = random_log(seed), every_feature(2), pd.Timestamp("2026-03-20")
    changed = log.assign(amount=log.amount.mask(log["at"] > now, 1e17), card=log.card.mask(log["at"] > now, "a"))
    changed["label"] = log.label.mask(log["at"] > now - pd.Timedelta(days=2), 1)
    before, after = (computed(history, one, one[:0])[(log["at"] <= now).to_numpy()] for one in (log, changed))
    pd.testing.assert_frame_equal(after, before, check_exact=True)


@pytest.mark.parametrize("row_id", ["id", None])
def test_day_by_day_equals_all_at_once_and_a_row_in_both_counts_once(row_id):
    log, history = random_log(0), replace(every_feature(0.25), row_id=row_id)
    log = pd.concat([log, log[:40].assign(id=log.id[:40] + 1000)]).sort_values("at")  # Equal but for the id.
    days = [
        computed(history, rows.assign(label=None), log[log["at"].dt.date <= day].sample(frac=1, random_state=0))
        for day, rows in log.groupby(log["at"].dt.date)
    ]
    pd.testing.assert_frame_equal(pd.concat(days, ignore_index=True), computed(history, log, log[:0]), check_exact=True)


def test_keys_match_by_value_or_are_refused():
    log, history = random_log(0).dropna(), every_feature(1)
    whole = log.astype({"shop": "int32"})
    assert_equal(computed(history, log[-50:], whole), computed(history, log[-50:], log))
    with pytest.raises(UsageError, match="'shop' is text in only one"):
        computed(history, log[-50:], whole.astype({"shop": str}))


def test_a_time_without_a_zone_is_on_the_training_clock():
    log, history = random_log(0), every_feature(1)
    history = replace(history, time_zone="America/Chicago", types=history.types | {"at": "timestamp"})
    zoned = log.assign(at=log["at"].dt.tz_localize("America/Chicago").dt.tz_convert("Asia/Tokyo"))
    assert_equal(computed(history, log, zoned), computed(history, zoned, zoned))


@pytest.mark.parametrize(
    ("first", "last", "message"),
    [
        ("03-22", "03-28", "begins only 6 days before"),
        ("03-01", "03-15", "ends 13 days before"),
        ("01-01", "01-09", "no row"),
    ],
)
def test_a_short_or_old_history_is_refused(first, last, message):
    log = random_log(0, 2000)
    history = replace(every_feature(2), start=pd.Timestamp("2025-01-01").value / 1e3, longest_gap=3e10)
    rows = log[log["at"] >= "2026-03-28"]
    assert len(computed(history, rows, log)) == len(rows)
    with pytest.raises(UsageError, match=f"{message}.* covers the 22 days"):
        computed(history, rows, log[log["at"].between(f"2026-{first}", f"2026-{last}")])


def test_a_history_as_short_as_trainings_is_enough():
    log = random_log(0)
    assert len(computed(replace(every_feature(2), start=log["at"].min().value / 1e3), log, log)) == len(log)


def test_windows_follow_the_logs_pace():
    history = every_feature(0)
    assert windows_for(history, Pace(100_000, 400, {"card": 10_000}), "card") == [3, 7, 14, 30, 90]
    assert windows_for(history, Pace(10**6, 2, {"card": 10}), "card") == [1 / 1440, 1 / 144, 1 / 24, 1 / 8, 1 / 2]


@pytest.mark.parametrize(
    ("rate", "refused"),
    [
        (lambda day: 0.04 * np.clip((180 - day) / 45, 0, 1) ** 2, True),
        (lambda day: 0.04 * (day < 165), True),
        (lambda day: 0.04 + 0 * day, False),
        (lambda day: 0.04 - 0.025 * day / 180, False),
        (lambda day: np.where(day % 60 < 40, 0.06, 0.005), False),
    ],
)
def test_a_rare_rate_that_collapses_at_the_end_asks_for_a_delay(rate, refused):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"day": random.uniform(0, 180, 20_000), "x": random.normal(size=20_000)})
    data = source_of(
        frame.assign(label=random.random(20_000) < rate(frame.day)), MCBCClassifier(timeCol="day")._settings()
    ).data
    if refused:
        with pytest.raises(UsageError, match=r"it is \d\.\d\d%, .*labelDelay=0"):
            refuse_late_labels(data)
    else:
        assert refuse_late_labels(data) is None
