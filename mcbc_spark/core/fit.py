"""The method's steps, in order. `MCBCClassifier`, `ResampledClassifier`, `compare` and the search all run these."""

from collections.abc import Sequence
from dataclasses import replace

from mcbc_spark.core.backend import Backend, Engine
from mcbc_spark.core.clustering import cluster_majority
from mcbc_spark.core.config import Config
from mcbc_spark.core.data.dataset import Dataset
from mcbc_spark.core.decision import decide, passes_pilot
from mcbc_spark.core.encoding.distances import DistanceTransform, select_features
from mcbc_spark.core.encoding.learned import LearnedEncodings, learn_encodings
from mcbc_spark.core.encoding.screening import USUAL_PAIRS, choose_tree_features
from mcbc_spark.core.encoding.standardizer import fit_standardizer
from mcbc_spark.core.prepared import Needs, Prepared
from mcbc_spark.core.recipe import Candidate, Fit, Pilot, Recipe, Validated, candidates_of, needs_of
from mcbc_spark.core.selection.folds import inner_fold, plan_folds
from mcbc_spark.core.training import refit, train_on_folds
from mcbc_spark.core.training_rows import pilot_rows, training_rows, usable_rows


def fit(data: Dataset, recipes: Sequence[Recipe], config: Config, engine: Engine) -> list[Fit]:
    """A model for each recipe. They share the rows, the folds, and every fit that they have in common."""
    data = usable_rows(data, config)
    encodings = learn_encodings(data, plan_folds(data.sample, config), config)  # from all rows, before any is dropped
    data, backend = training_rows(data, encodings, candidates_of(recipes), config, engine)
    pilots = [_pilot(data, encodings, recipe, config, engine) for recipe in recipes]
    recipes = [recipe.after(pilot) for recipe, pilot in zip(recipes, pilots, strict=True)]

    engine.progress("Training on the inner folds")
    whole, validated = cross_validate(data, encodings, candidates_of(recipes), config, backend)  # steps 1 to 6
    decisions = [decide(recipe, validated, config) for recipe in recipes]  # step 7

    engine.progress("Fitting the final model")
    shipped = dict.fromkeys(candidate for decision in decisions for candidate in decision.calibrations)
    trained = refit(whole, {candidate: validated[candidate] for candidate in shipped})  # steps 4 to 6, on all rows
    frozen, each = encodings.frozen(), zip(recipes, pilots, decisions, strict=True)
    return [
        Fit(recipe, pilot, decision, encodings.folds, frozen, whole, validated, trained)
        for recipe, pilot, decision in each
    ]


def cross_validate(
    data: Dataset, encodings: LearnedEncodings, candidates: Sequence[Candidate], config: Config, backend: Backend
) -> tuple[Prepared, dict[Candidate, Validated]]:
    """All rows, prepared, and each candidate's scores out of fold. A fold learns only from its own training rows."""
    needs = needs_of(candidates)
    whole, plan = prepare(encodings.encode(data, backend), needs, config, backend), encodings.folds
    folds = [inner_fold(encodings.encode(data, backend, fold), fold, plan) for fold in plan.chosen]
    prepared = [prepare(fold.training, needs, config, backend, whole) for fold in folds]
    return whole, train_on_folds(candidates, folds, prepared)


def prepare(data: Dataset, needs: Needs, config: Config, backend: Backend, whole: Prepared | None = None) -> Prepared:
    """Steps 1 to 3. A fold takes k, and whether to derive features, from the `whole` that it is part of."""
    counts = (whole.data if whole else data).counts
    standardizer = fit_standardizer(data, config)  # 1. Encode
    distances = DistanceTransform(standardizer)
    if needs.distances and config.select_features:
        distances = select_features(data, standardizer, config, backend)  # 2. Select
    clusters, tree_features = {}, {}
    for k in needs.cluster_counts:
        found = cluster_majority(
            data, distances, k or (len(whole.clusters[k]) if whole else None), config, backend
        )  # 3
        clusters[k] = replace(found, elbow=whole.clusters[k].elbow) if whole else found
    for asked in needs.derived_pairs:
        pairs = USUAL_PAIRS * bool(whole.tree_features[asked].derived) if whole and asked is None else asked
        tree_features[asked] = choose_tree_features(data, standardizer, config, pairs, int(counts.sum()))
    return Prepared(data, backend, distances, counts, clusters, tree_features)


def _pilot(data: Dataset, encodings: LearnedEncodings, recipe: Recipe, config: Config, engine: Engine) -> Pilot | None:
    """On a large table, resampling must show its worth on a sample before it may have all the rows."""
    if recipe.challenger is None or not (sample := pilot_rows(data, recipe.baseline.learner, config, engine)):
        return None
    if "time" in data.sample:  # The last period has the most to train on, and one is enough for this question.
        encodings = replace(encodings, folds=replace(encodings.folds, chosen=encodings.folds.chosen[-1:]))
    prepared, validated = cross_validate(sample[0], encodings, [recipe.challenger, recipe.baseline], config, sample[1])
    return Pilot(recipe.challenger, prepared, validated, passes_pilot(*validated.values()))
