"""MCBC-SMOTE from a raw table to a model, in one call."""

from dataclasses import replace

from pyspark.ml import Estimator
from pyspark.sql import DataFrame

from mcbc_spark.errors import UsageError
from mcbc_spark.estimators.model import HasScores, RareEventModel
from mcbc_spark.features.params import HasColumns
from mcbc_spark.kernels.thresholds import Aim
from mcbc_spark.runtime.params import Setting, flag, integer, one_of, real
from mcbc_spark.runtime.persistence import Saveable
from mcbc_spark.runtime.workspace import Workspace
from mcbc_spark.sampling.mcbc import MCBCSMOTE, HasMCBC
from mcbc_spark.training import procedure
from mcbc_spark.training.genes import Trial
from mcbc_spark.training.learner_choice import learner_named
from mcbc_spark.training.lessons import Method, NoResampling
from mcbc_spark.training.params import HasAim, HasInnerFolds, HasTraining
from mcbc_spark.training.procedure import Course
from mcbc_spark.training.search import search


class _MCBCClassifierParams(HasColumns, HasMCBC, HasTraining, HasInnerFolds, HasAim, HasScores, Saveable):
    classifier = Setting("xgboost", one_of("xgboost", "knn"), "The learner.")
    mix = Setting(True, flag, "Also fit without resampling, and let out-of-fold scores weigh the two.")
    auditionRows = Setting(40_000, integer(0), "On a large table, resampling must first help on this many; 0 for all.")
    search = Setting(False, flag, "Look by evolution for models that improve the mix.")
    searchTrials = Setting(24, integer(1, 10_000), "The most trials that the search runs.")
    searchSeconds = Setting(None, real(1), "The search starts no new generation after this time.")


class MCBCClassifier(Estimator, _MCBCClassifierParams):
    """Finds the rare rows of a raw table: encodes, clusters, thins, resamples, trains and calibrates."""

    def _fit(self, dataset: DataFrame) -> "MCBCClassificationModel":
        settings, paper = self._settings(), self._value("preset") == "paper"
        if paper and settings["search"]:
            raise UsageError('The paper preset has no search. Drop search=True or preset="paper".')
        aim, sampler = self._aim(), self._copyValues(MCBCSMOTE())
        plain: dict[str, Method] = {"none": NoResampling()} if settings["mix"] and not paper else {}
        with Workspace(dataset.sparkSession, settings["engine"], "MCBCClassifier") as work:
            course = Course(
                {"mcbc": sampler, **plain},
                learner_named(settings["classifier"], settings, work),
                aim,
                thin=settings["thinning"] and not paper,
                calibrate=not paper or aim != Aim(),
                drop_incomplete_rows=paper,
            )
            if settings["search"]:
                fixed = {param.name for param in self.params if self.isSet(param)}
                fixed |= set(getattr(course.learner, "params", ()))
                start = Trial(sampler, course.learner, {})
                course = replace(course, search=lambda rows: search(work, rows, course.methods, start, fixed))
            fit = procedure.fit(work, dataset, settings, course)
        model = self._copyValues(MCBCClassificationModel())
        model._fit = fit
        return model


class MCBCClassificationModel(RareEventModel, _MCBCClassifierParams):
    """Scores raw tables. Of its Params, only the names of the output columns still take effect."""
