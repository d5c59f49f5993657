"""CatBoost at its defaults, on the raw columns with hour and weekday, stopping early on 15% of the training rows."""

import numpy as np
import pandas as pd

_PATIENCE = 50


def for_catboost(features: pd.DataFrame, absolute_times: bool) -> tuple[pd.DataFrame, list[str], list[str]]:
    """The columns, and the names of the categories and the texts. A text is mostly distinct, and of several words."""
    features = features.copy()
    for name in features.select_dtypes("datetime"):
        moments = features[name]
        features[f"{name} hour"], features[f"{name} weekday"] = moments.dt.hour, moments.dt.weekday
        features[name] = moments.astype("int64")
        features = features if absolute_times else features.drop(columns=name)
    strings = list(features.select_dtypes([object, "category"]))
    features[strings] = features[strings].astype(object).fillna("").astype(str)
    texts = [n for n in strings if features[n].nunique() > len(features) / 4 and features[n].str.count(" ").mean() > 1]
    return features, [name for name in strings if name not in texts], texts


def catboost_scores(
    features: pd.DataFrame, target: np.ndarray, training: np.ndarray, test: np.ndarray, *, absolute_times: bool = False
) -> np.ndarray:
    """Absolute times help on a random split, where test rows lie among the training rows. New rows never do."""
    from catboost import CatBoostClassifier

    columns, categories, texts = for_catboost(features, absolute_times)
    stopping = np.random.default_rng(0).random(len(training)) < 0.15
    model = CatBoostClassifier(
        cat_features=categories, text_features=texts, early_stopping_rounds=_PATIENCE, allow_writing_files=False
    )
    fitted, watched = training[~stopping], training[stopping]
    model.fit(columns.iloc[fitted], target[fitted], eval_set=(columns.iloc[watched], target[watched]), verbose=False)
    return model.predict_proba(columns.iloc[test])[:, 1]
