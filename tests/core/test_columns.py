"""Columns as businesses keep them: codes, text, dates, odd units, ids and leaks."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import average_precision_score, roc_auc_score

from mcbc_spark import MCBCClassifier
from tests.in_process import fit, scores

QUICK = {"k": 1, "mix": False, "syntheticWeight": 0}
WORDS = np.array([first + second for first in "bcdfghjklmnprstvwz" for second in ("ar", "en", "ilo", "ost", "umb")])


def fitted(frame, **params):
    return fit(MCBCClassifier(**QUICK | params), frame)


def on_fresh_rows(frame, **params):
    """The model of the even rows, and its average precision on the odd ones."""
    model = fitted(frame[::2], **params)
    return model, average_precision_score(frame.label[1::2], scores(model, frame[1::2]))


def table(rows, seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame({"b": random.normal(size=rows)}), random


def drawn(random, chance):
    return (random.random(len(chance)) < chance).astype(int)


def levels(random, count, rows, prefix="s"):
    return prefix + pd.Series(random.integers(count, size=rows)).astype(str)


def sentences(random, rows):
    return pd.Series(map(" ".join, random.choice(WORDS, (rows, 6))))


def with_one_signal(rows=1600):
    frame, random = table(rows)
    frame["a"] = random.normal(size=rows).round(3)
    return frame.assign(label=drawn(random, expit(5 * frame.a - 6.5))), random


def test_a_few_quiet_shops_that_hold_the_rare_rows_are_found():
    frame, random = table(3000)
    shop = random.choice(150, 3000, p=np.r_[np.full(8, 0.004), np.full(142, 0.968 / 142)])
    frame = frame.assign(shop=[f"s{at}" for at in shop], label=drawn(random, np.where(shop < 8, 0.9, 0.002)))
    model, precision = on_fresh_rows(frame)
    assert precision > 0.75
    assert "target encoded" in model.summary.columns.used["shop"]


def test_many_level_noise_costs_nothing_and_scoring_does_not_need_it():
    frame, random = with_one_signal(4000)
    noise = {f"n{at}": levels(random, 300, 4000) for at in range(5)}
    model, precision = on_fresh_rows(frame.assign(**noise), maxLevels=1000)
    assert precision > on_fresh_rows(frame)[1] - 0.03
    assert model.summary.columns.dropped == dict.fromkeys(noise, "no signal found")
    assert list(model.input_types) == ["b", "a"]


def test_a_named_category_is_never_taken_for_an_id():
    frame, random = with_one_signal()
    frame["merchant"] = levels(random, 10**6, len(frame))
    assert "taken for an id" in fitted(frame).summary.columns.dropped["merchant"]
    assert "merchant" in fitted(frame, categoricalCols=["merchant"]).summary.columns.used


@pytest.mark.parametrize("signal", [True, False])
def test_a_table_of_one_large_category_trains(signal):
    random = np.random.default_rng(0)
    shop = random.integers(1500, size=20_000)
    frame = pd.DataFrame({"shop": [f"s{at}" for at in shop]})
    model, precision = on_fresh_rows(frame.assign(label=drawn(random, np.where(signal & (shop < 60), 0.7, 0.02))))
    assert precision > 0.35 if signal else "no better than chance" in model.summary.cautions[0]


def test_whole_number_codes_are_found_as_categories_and_naming_them_does_no_harm():
    frame, random = table(8000)
    code = random.integers(400, size=8000)
    frame = frame.assign(code=1000 + code, label=drawn(random, np.where(random.random(400) < 0.1, 0.6, 0.01)[code]))
    (model, found), (_, named) = on_fresh_rows(frame), on_fresh_rows(frame, categoricalCols=["code"])
    assert model.summary.columns.used["code"].startswith("number, target encoded")
    assert min(found, named) > 0.45


def test_an_amount_named_as_a_category_keeps_its_order():
    frame, random = table(4000)
    frame["size"] = random.integers(600, size=4000)
    frame["label"] = drawn(random, np.where(frame["size"] > 540, 0.7, 0.01))
    assert on_fresh_rows(frame, categoricalCols=["size"])[1] > on_fresh_rows(frame)[1] - 0.05


def test_a_pair_is_found_where_neither_column_says_much():
    frame, random = table(16_000)
    user, resource = random.integers(40, size=(2, 16_000))
    risky = (random.random((40, 40)) < 0.08)[user, resource]
    frame = frame.assign(user=[f"u{at}" for at in user], resource=[f"r{at}" for at in resource])
    model, precision = on_fresh_rows(frame.assign(label=drawn(random, np.where(risky, 0.8, 0.005))))
    assert precision > 0.6
    assert "paired with 'resource'" in model.summary.columns.used["user"]


def test_a_new_level_scores_as_one_that_was_seen_once():
    """The sign of a zero would tell them apart, in a ratio."""
    frame, random = table(6000)
    shared = random.random(6000) < 0.1
    device = np.where(shared, levels(random, 60, 6000), levels(random, 10**9, 6000, "d"))
    frame = frame.assign(device=device, label=drawn(random, np.where(shared, 0.5, 0.03)))
    model, fresh = fitted(frame[::2]), frame[1::2][~shared[1::2]]
    assert scores(model, fresh).mean() == pytest.approx(0.03, abs=0.015)


@pytest.mark.parametrize("kind", ["sentences", "addresses", "without spaces"])
def test_text_is_told_from_ids_and_learned_from(kind):
    frame, random = table(3000)
    risky, text = random.random(3000) < 0.1, sentences(random, 3000)
    if kind == "sentences":
        text = text + np.where(risky, " Gift card!", " thanks")
    elif kind == "addresses":
        text = text.str.replace(" ", "").str[:9] + np.where(risky, levels(random, 10**5, 3000, ""), "") + "@mail.test"
    else:
        letters = np.array([chr(0x4E00 + at) for at in range(300)])
        text = pd.Series(map("".join, random.choice(letters, (3000, 8)))) + np.where(risky, "退款", "谢谢")
    frame = frame.assign(note=text.mask(random.random(3000) < 0.02), label=drawn(random, np.where(risky, 0.8, 0.01)))
    frame["ticket"] = [f"TX-{number:08x}-{number % 9973:04x}" for number in random.integers(2**32, size=3000)]
    model, precision = on_fresh_rows(frame)
    assert precision > 0.65
    assert model.summary.columns.used["note"].startswith("text, ")
    assert "taken for an id" in model.summary.columns.dropped["ticket"]


def test_text_cols_overrules_the_guess():
    frame, random = table(3000)
    name = pd.Series(map("".join, random.choice(WORDS, (3000, 4))))
    frame = frame.assign(name=name, label=drawn(random, np.where(name.str.contains("zumb|wost"), 0.8, 0.01)))
    assert "taken for an id" in fitted(frame).summary.columns.dropped["name"]
    assert on_fresh_rows(frame, textCols=["name"])[1] > 0.6


@pytest.mark.parametrize("structure", ["plain", "copies", "groups", "time"])
def test_random_labels_score_as_chance_in_the_summary_and_on_fresh_rows(structure, monkeypatch):
    # Every column is taken to have signal, so that cross-fitting alone has to keep the labels out.
    monkeypatch.setattr("mcbc_spark.core.encoding.candidates.SIGNAL", -np.inf)
    monkeypatch.setattr("mcbc_spark.core.encoding.learned.SIGNAL", -np.inf)
    frame, random = table(4000)
    frame = frame.assign(shop=levels(random, 900, 4000), note=sentences(random, 4000))
    frame = frame.assign(label=drawn(random, np.full(4000, 0.15)))
    training, fresh, params = frame[:2000], frame[2000:], {}
    if structure == "copies":
        training = pd.concat([training, *[training[training.label == 1]] * 3])
    elif structure == "groups":
        training = pd.concat([training.assign(company=np.arange(2000), b=random.normal(size=2000)) for _ in range(3)])
        params = {"groupCol": "company", "textCols": ["note"]}
    elif structure == "time":
        training, params = training.assign(day=np.arange(2000) // 10), {"timeCol": "day"}
    model = fitted(training, **params)
    assert {one.kind for one in model.ensemble.encodings.added} >= {"target", "text"}
    assert model.summary.metrics["roc_auc"] == pytest.approx(0.5, abs=0.06)
    assert roc_auc_score(fresh.label, scores(model, fresh)) == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("other", ["ONLINE", " online\u00a0", "ｏｎｌｉｎｅ", "on\u200bline"])  # noqa: RUF001
def test_a_level_has_one_spelling_in_training_and_scoring(other):
    frame, random = table(1200)
    frame["channel"] = random.choice(["online", "shop", "phone"], 1200)
    frame["label"] = drawn(random, np.where(frame.channel == "online", 0.4, 0.01))
    varied = frame.assign(channel=frame.channel.mask((frame.channel == "online") & (frame.index % 2 == 0), other))
    model, exact = fitted(varied), fitted(frame, caseSensitive=True)
    assert scores(model, frame).tolist() == scores(model, varied).tolist() == scores(fitted(frame), frame).tolist()
    assert "some spellings are one level" in model.summary.notes[0] and "'online'" in model.summary.notes[0]
    assert scores(exact, varied).mean() < 0.8 * scores(exact, frame).mean()


@pytest.mark.parametrize(("scale", "offset"), [(1, 1e9), (1e-49, 0), (1e39, 0), (1000, 1.7e12), (1e-3, -1e7)])
def test_a_number_is_learned_in_any_unit_and_offset(scale, offset):
    frame, _ = with_one_signal()
    assert on_fresh_rows(frame.assign(a=frame.a * scale + offset))[1] > on_fresh_rows(frame)[1] - 0.04


@pytest.mark.parametrize("serial", [lambda n: n, lambda n: 5_000_000 + 10 * n, lambda n: 7 * n // 5 + 0.0])
def test_a_serial_number_is_left_out_though_the_table_is_sorted_by_label(serial):
    frame = with_one_signal()[0].sort_values("label").assign(policy=serial(np.arange(1600)))
    assert fitted(frame).summary.columns.dropped == {"policy": "taken for an id: a serial number"}
    assert "policy" in fitted(frame, preset="paper", xgboostParams={"n_estimators": 2}).summary.columns.used


def test_measurements_that_never_or_seldom_repeat_are_no_serials_and_get_no_warning():
    frame, random = with_one_signal()
    counts = {"seconds": random.integers(10**7, size=1600), "cents": random.integers(20_000, size=1600)}
    summary = fitted(frame.assign(**counts, minutes=600 * random.integers(1, 30, 1600))).summary
    assert (summary.columns.dropped, summary.warnings) == ({}, [])


def days(first, numbers):
    return pd.Timestamp(first) + pd.to_timedelta(np.round(86_400 * np.asarray(numbers)), "s")


@pytest.mark.parametrize("with_event", [True, False])
def test_age_is_learned(with_event):
    frame, random = table(2400)
    age = random.uniform(18, 85, 2400)
    frame = frame.assign(since=days("2026-01-01", -365.25 * age), label=drawn(random, np.where(age > 78, 0.7, 0.01)))
    assert (
        on_fresh_rows(frame.assign(at=days("2026-01-01", random.uniform(0, 90, 2400))) if with_event else frame)[1]
        > 0.5
    )


def test_the_time_between_two_columns_is_learned():
    frame, random = table(2400)
    start, hasty = random.uniform(0, 300, 2400), random.random(2400) < 0.06
    bought = days("2025-01-01", start + np.where(hasty, 1e-4, random.uniform(0.1, 100, 2400)))
    frame = frame.assign(joined=days("2025-01-01", start), bought=bought, label=hasty.astype(int))
    assert on_fresh_rows(frame)[1] > 0.99


@pytest.mark.parametrize("others", [[], ["exported"], ["launched"]])
def test_an_events_own_date_never_makes_recent_rows_look_safe(others):
    frame, random = table(4000)
    day = random.uniform(0, 700, 4000)
    frame = frame.assign(at=days("2024-01-01", day), label=drawn(random, np.where(day < 560, 0.15, 0)))
    fixed = {"exported": days("2026-01-01", np.zeros(4000)), "launched": days("2020-01-01", random.uniform(0, 9, 4000))}
    frame = frame.assign(**{name: fixed[name] for name in others})
    found = scores(fitted(frame), frame)
    assert found[day > 560].mean() > 0.85 * found[day < 560].mean()


@pytest.mark.parametrize("at_night", [True, False])
def test_the_time_columns_hour_is_a_feature_where_it_helps(at_night):
    frame, random = with_one_signal(3000)
    frame["at"] = days("2026-01-01", random.uniform(0, 200, 3000))
    if at_night:
        frame["label"] = drawn(random, np.where(frame["at"].dt.hour < 2, 0.7, 0.01))
    model, precision = on_fresh_rows(frame, timeCol="at")
    assert precision > 0.5
    assert ("at" in model.input_types) == at_night


def test_leaks_are_named_at_the_top():
    frame, random = with_one_signal(400)
    cause = np.where(frame.label, random.integers(3, size=400), -1)
    claims = fitted(frame.assign(paid=np.where(frame.label, levels(random, 400, 400, "claim "), "none"))).summary
    flags = fitted(frame.assign(**{f"cause_{at}": (cause == at).astype(int) for at in range(3)})).summary
    assert str(claims).splitlines()[1].startswith("'paid' alone separates the classes")
    assert str(flags).splitlines()[1].startswith("'cause_0', 'cause_1' and 'cause_2': 100% of the rare rows")
    assert all("leak" in summary.warnings[0] for summary in (claims, flags))
    assert fitted(frame).summary.cautions == []


def test_a_leak_in_a_text_is_named():
    frame, random = with_one_signal(1000)
    frame["note"] = sentences(random, 1000) + np.where(frame.label, " chargeback", " settled")
    assert "rest on 'note'" in fitted(frame.drop(columns="a")).summary.cautions[0]


@pytest.mark.parametrize("seed", range(3))
def test_the_headline_says_that_a_model_is_no_better_than_chance(seed):
    frame, random = table(290, seed)
    summary = fitted(frame.assign(label=drawn(random, np.full(290, 0.1)))).summary
    assert str(summary).splitlines()[1].startswith("The model is no better than chance")
