"""Balanced bagging: a Spark ML classifier on each of several resamplings."""

from dataclasses import dataclass, replace

from pyspark.ml import Estimator, PipelineModel

from mcbc_spark.core.data.batch import Batch
from mcbc_spark.core.learners.base import Learner, TrainingSet
from mcbc_spark.core.prepared import Needs
from mcbc_spark.core.samplers.base import Sampler
from mcbc_spark.core.training import training_set
from mcbc_spark.errors import UsageError
from mcbc_spark.spark.spark_ml_learner import SparkMLLearner, SparkMLModel


@dataclass(frozen=True)
class Bagging(Learner):
    """Its model holds the bags' as the stages of a PipelineModel, which Spark knows how to save."""

    name: str
    learner: SparkMLLearner
    sampler: Sampler
    bags: int

    @property
    def needs(self) -> Needs:
        return self.learner.needs

    def fit(
        self, training: TrainingSet, early_stopping: Batch | None = None, rounds: int | None = None
    ) -> SparkMLModel:
        """`training` is the first bag."""
        first, prepared, classifier = self.learner.fit(training), training.prepared, self.learner.classifier
        models = [first.model]
        for bag in range(1, self.bags):
            seeds = (
                {classifier.getParam("seed"): classifier.getOrDefault("seed") ^ bag} if _is_seeded(classifier) else {}
            )
            learner = replace(self.learner, classifier=classifier.copy(seeds))
            with learner.context.scratch():
                rows = training_set(prepared, self.sampler.in_bag(bag).plan(prepared))
                if len(rows.counts) != len(training.counts):
                    raise UsageError("One bag has no row of a majority cluster. Keep more rows, or lower k.")
                models.append(learner.fit(rows).model)
        return replace(first, model=PipelineModel(list(models)))


def _is_seeded(classifier: Estimator) -> bool:
    return classifier.hasParam("seed") and classifier.isDefined("seed")
