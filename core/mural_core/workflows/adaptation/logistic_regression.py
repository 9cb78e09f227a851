"""Regularized logistic regression of a logit correction on a model's frozen features.

A margin is a logit minus the logit of the model's threshold, so a pixel with a non-negative margin
is detected.
"""

from dataclasses import dataclass

import numpy as np

from mural_core.workflows.adaptation.annotations import Annotation
from mural_core.workflows.adaptation.evaluation import ClassEvaluation, ErrorRates, Evaluation
from mural_core.workflows.adaptation.model_adapter import LogitCorrection
from mural_core.workflows.adaptation.sampling import PixelSamples
from mural_core.workflows.adaptation.sampling_plan import UNLABELLED

NEW_CLASS_LOGIT = -4.0
FOLD_COUNT = 4
NEGATIVE_MARK_WEIGHT = 1.4  # relative to a positive mark
UNLABELLED_WEIGHT_PER_REVIEW = 5.0
BIAS_FEATURE = 1.0
MIN_VARIANCE = 0.1  # relative to one feature's; weaker directions are mostly noise
# Marks are fitted with a safety margin. It is large only for positive marks below
# `CONFIDENT_MARGIN`, since the correction of those must generalize to similar damage.
NEGATIVE_MARGIN, CONFIDENT_MARGIN = 0.3, 1.0
MAX_FITTED_UNLABELLED_COUNT = 4000  # the rest only make the area estimates more precise
# The fraction of the wall that a class may gain: in any case, and per supporting annotation.
BASE_AREA_GAIN, AREA_GAIN_PER_ANNOTATION = 0.005, 0.01
MAX_NEWTON_ITERATIONS, MAX_STEP_HALVINGS = 20, 12


@dataclass(frozen=True)
class RegularizationConfig:
    """How closely the corrected logits of a class are tied to the original ones.

    Attributes:
        prior_std: The standard deviation of the Gaussian prior on the correction.
        positive_margin: The target margin of a missed positive mark.
        unlabelled_weight: The total weight of the unlabelled samples, relative to one mark.
        unlabelled_slope: Scales the logits of unlabelled samples. Below 1, a change is penalized
            everywhere and not only near the threshold.
        fit_count: Each further fit excludes unlabelled samples that resemble the positive marks.
    """

    prior_std: float
    positive_margin: float
    unlabelled_weight: float
    unlabelled_slope: float
    fit_count: int


EXISTING_CLASS_CONFIG = RegularizationConfig(
    prior_std=7.5, positive_margin=2.0, unlabelled_weight=20.0, unlabelled_slope=0.2, fit_count=1
)
NEW_CLASS_CONFIG = RegularizationConfig(
    prior_std=6.0, positive_margin=4.0, unlabelled_weight=30.0, unlabelled_slope=1.0, fit_count=2
)


class CorrectionFitter:
    """Fits a correction to all annotations, or to subsets of them for cross-validation.

    Args:
        samples: The sampled pixels.
        annotations: Indexed by `samples.annotation_indices`.
        classes: The model's classes, followed by any new ones.
        threshold: The probability from which a pixel is detected.
    """

    def __init__(
        self,
        samples: PixelSamples,
        annotations: list[Annotation],
        classes: tuple[str, ...],
        threshold: float,
    ) -> None:
        self._annotations, self._classes = annotations, classes
        self._annotation_indices = indices = samples.annotation_indices
        self._existing_class_count = samples.logits.shape[1]
        new_class_count = len(classes) - self._existing_class_count
        new_logits = np.full((len(indices), new_class_count), NEW_CLASS_LOGIT)
        self._margins = np.c_[samples.logits, new_logits] - _logit(threshold)

        # The final element of each lookup table is for the index `UNLABELLED`.
        self._is_labelled = indices != UNLABELLED
        is_positive = [annotation.is_positive for annotation in annotations]
        is_review = [annotation.is_review for annotation in annotations]
        self._is_positive = np.array([*is_positive, False])[indices]
        self._is_review = np.array([*is_review, False])[indices]
        applicability = [
            [annotation.applies_to(key) for key in classes] for annotation in annotations
        ]
        self._is_applicable = np.array([*applicability, [False] * len(classes)])[indices]

        wall_indices = np.random.default_rng(0).permutation(np.flatnonzero(~self._is_labelled))
        fitted_indices = wall_indices[:MAX_FITTED_UNLABELLED_COUNT]
        self._is_fitted_unlabelled = np.isin(np.arange(len(indices)), fitted_indices)
        self._sample_weights = 1 / np.bincount(indices + 1)[indices + 1]
        self._sample_weights[wall_indices] = 1 / len(fitted_indices)
        self._wall_fractions = samples.areas_px / samples.areas_px[wall_indices].sum()

        self._feature_mean = samples.features.mean(0)
        self._whitening = _compute_partial_whitening(samples.features[fitted_indices])
        whitened = (samples.features - self._feature_mean) @ self._whitening
        self._design = np.c_[whitened, np.full(len(whitened), BIAS_FEATURE)].astype(np.float32)

    def fit_correction(self) -> tuple[LogitCorrection, Evaluation]:
        """Fit all annotations, and evaluate the fit by cross-validation and over the wall."""
        weights, scales = self._fit_classes(self._is_labelled)
        biases = weights[-1] * BIAS_FEATURE
        biases[self._existing_class_count :] += NEW_CLASS_LOGIT
        correction = LogitCorrection((self._whitening @ weights[:-1]).T, self._feature_mean, biases)
        corrected_margins = self._margins + self._design @ weights
        corrected_margins[self._is_labelled] = self._cross_validate()[self._is_labelled]
        return correction, self._evaluate(corrected_margins >= 0, scales < 1)

    def _cross_validate(self) -> np.ndarray:
        """Return each labelled sample's margins under a fit that excludes its annotation."""
        strata = [
            (annotation.is_positive, annotation.class_key) for annotation in self._annotations
        ]
        order = sorted(range(len(strata)), key=strata.__getitem__)
        folds = np.r_[np.argsort(order) % FOLD_COUNT, -1][self._annotation_indices]
        corrected_margins = self._margins.copy()
        for fold in range(FOLD_COUNT):
            is_held_out = folds == fold
            weights, _ = self._fit_classes(self._is_labelled & ~is_held_out)
            corrected_margins[is_held_out] += self._design[is_held_out] @ weights
        return corrected_margins

    def _evaluate(self, is_detected_after: np.ndarray, is_limited: np.ndarray) -> Evaluation:
        detections = self._margins >= 0, is_detected_after
        wall_percents = 100 * self._wall_fractions * ~self._is_labelled
        classes = {}
        for index, class_key in enumerate(self._classes):
            before, after = (is_detected[:, index] for is_detected in detections)
            label_mask = self._is_applicable[:, index]
            classes[class_key] = ClassEvaluation(
                class_key=class_key,
                is_new=index >= self._existing_class_count,
                positive_count=round(self._sample_weights @ (label_mask & self._is_positive)),
                negative_count=round(self._sample_weights @ (label_mask & ~self._is_positive)),
                errors_before=self._compute_error_rates(before, label_mask),
                errors_after=self._compute_error_rates(after, label_mask),
                area_percent_before=float(wall_percents @ before),
                area_percent_after=float(wall_percents @ after),
                is_area_limited=bool(is_limited[index]),
            )
        errors_before, errors_after = (
            self._compute_error_rates((is_detected & self._is_applicable).any(1), self._is_labelled)
            for is_detected in detections
        )
        return Evaluation(errors_before, errors_after, classes)

    def _compute_error_rates(self, is_detected: np.ndarray, label_mask: np.ndarray) -> ErrorRates:
        is_error = is_detected != self._is_positive

        def compute_rate(mask: np.ndarray) -> float | None:
            if not mask.any():
                return None
            return float(np.average(is_error[mask], weights=self._sample_weights[mask]))

        positive_mask, negative_mask = (
            label_mask & self._is_positive,
            label_mask & ~self._is_positive,
        )
        return ErrorRates(compute_rate(positive_mask), compute_rate(negative_mask))

    def _fit_classes(self, training_mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Fit the labelled samples in `training_mask`.

        Returns:
            The (F + 1, classes) weights, and the factor by which each class's were scaled down.
        """
        columns, scales = [], []
        for index, margins in enumerate(self._margins.T):
            is_existing = index < self._existing_class_count
            config = EXISTING_CLASS_CONFIG if is_existing else NEW_CLASS_CONFIG
            label_mask = self._is_applicable[:, index]
            weights = self._fit_class(margins, label_mask & training_mask, config)
            max_gain = self._compute_max_area_gain(margins, label_mask)
            scales.append(self._find_max_scale(margins, self._design @ weights, max_gain))
            columns.append(weights * scales[-1])
        return np.column_stack(columns), np.array(scales)

    def _compute_max_area_gain(self, margins: np.ndarray, label_mask: np.ndarray) -> float:
        """Return the fraction of the wall that the annotations of a class justify adding to it.

        A few marks cannot distinguish rare damage from a common pigment that resembles it. The
        support is the missed positive annotations, and at most as many negative ones.
        """
        is_missed = label_mask & self._is_positive & (margins < 0)
        missed_count = self._sample_weights @ is_missed
        negative_count = self._sample_weights @ (label_mask & ~self._is_positive)
        support = missed_count + min(missed_count, negative_count)
        marked_fraction = self._wall_fractions @ is_missed
        return float(BASE_AREA_GAIN + AREA_GAIN_PER_ANNOTATION * support + marked_fraction)

    def _find_max_scale(self, margins: np.ndarray, increase: np.ndarray, max_gain: float) -> float:
        """Return the largest scale of `increase`, up to 1, that adds `max_gain` of the wall."""
        is_gained = ~self._is_labelled & (margins < 0) & (margins + increase >= 0)
        crossing_scales = -margins[is_gained] / increase[is_gained]
        order = np.argsort(crossing_scales)
        allowed_count = np.searchsorted(self._wall_fractions[is_gained][order].cumsum(), max_gain)
        return float(np.r_[crossing_scales[order], 1][allowed_count])

    def _fit_class(
        self, margins: np.ndarray, label_mask: np.ndarray, config: RegularizationConfig
    ) -> np.ndarray:
        weights, is_unlabelled = (
            np.zeros(self._design.shape[1], np.float32),
            self._is_fitted_unlabelled,
        )
        if not label_mask.any():
            return weights
        is_review, is_mark = label_mask & self._is_review, label_mask & ~self._is_review
        is_positive_mark = is_mark & self._is_positive
        is_negative_mark = is_mark & ~self._is_positive
        # Reviews all lie where the model detected damage, and would outweigh the rest of the wall.
        review_count = self._sample_weights[is_review].sum()
        unlabelled_weight = config.unlabelled_weight + UNLABELLED_WEIGHT_PER_REVIEW * review_count
        slopes = np.where(is_unlabelled, np.float32(config.unlabelled_slope), np.float32(1))
        group_weights = np.select(
            [is_unlabelled, is_negative_mark], [unlabelled_weight, NEGATIVE_MARK_WEIGHT], 1
        )
        sample_weights = self._sample_weights * group_weights / slopes
        positive_margins = config.positive_margin * _sigmoid(2 * (CONFIDENT_MARGIN - margins))
        offsets = slopes * margins + np.select(
            [is_positive_mark, is_negative_mark], [-positive_margins, NEGATIVE_MARGIN]
        )
        # A hard target for a pixel that is already correct would change the area of the whole wall.
        signed_margins = np.where(self._is_positive, margins, -margins)
        is_correct = signed_margins >= np.where(is_review & self._is_positive, 0, CONFIDENT_MARGIN)
        keeps_prediction = is_unlabelled | is_correct
        targets = np.where(keeps_prediction, _sigmoid(offsets), self._is_positive)
        mask = label_mask | is_unlabelled
        for _ in range(config.fit_count if is_positive_mark.any() else 1):
            design = self._design[mask] * (config.prior_std * slopes[mask, None])
            weights = config.prior_std * _fit_logistic_regression(
                design, offsets[mask], targets[mask], sample_weights[mask]
            )
            increase = self._design @ weights
            mask = label_mask | is_unlabelled & ~((increase > 1) & (margins + increase > -1))
        return weights


def _compute_partial_whitening(features: np.ndarray) -> np.ndarray:
    """Return an (F, F) matrix that scales centred unlabelled features to about unit norm.

    Half of the variance is spread evenly over the principal axes, so that the fit follows what
    distinguishes a mark from the wall, and not the wall's dominant variation.
    """
    std = features.std(0)
    std = np.maximum(std, 0.1 * std.mean() + 1e-3)
    variances, axes = np.linalg.eigh(np.cov((features / std).T))
    gains = np.array([np.ones_like(variances), 1 / (variances + MIN_VARIANCE)])
    gains /= np.maximum(gains @ variances, 1)[:, None]
    return (axes * np.sqrt(gains.mean(0)) / std[:, None]).astype(np.float32)


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def _logit(probabilities: np.ndarray | float) -> np.ndarray:
    return np.log(probabilities / (1 - probabilities))


def _fit_logistic_regression(
    design: np.ndarray, offsets: np.ndarray, targets: np.ndarray, sample_weights: np.ndarray
) -> np.ndarray:
    """Minimize weighted cross-entropy plus a unit Gaussian prior, by damped Newton steps."""

    def compute_loss(weights: np.ndarray) -> float:
        logits = offsets + design @ weights
        cross_entropy = sample_weights @ (np.logaddexp(0, logits) - targets * logits)
        return float(cross_entropy + weights @ weights / 2)

    weights = np.zeros(design.shape[1], np.float32)
    for _ in range(MAX_NEWTON_ITERATIONS):
        probabilities = _sigmoid(offsets + design @ weights)
        gradient = (sample_weights * (probabilities - targets)).astype(
            np.float32
        ) @ design + weights
        curvature = sample_weights * probabilities * (1 - probabilities)
        scaled_design = design * np.sqrt(curvature, dtype=np.float32)[:, None]
        hessian = scaled_design.T @ scaled_design + np.eye(len(weights), dtype=np.float32)
        newton_step = np.linalg.solve(hessian, gradient)
        if newton_step @ gradient < 1e-3:
            break
        loss = compute_loss(weights)
        steps = newton_step / 2 ** np.arange(MAX_STEP_HALVINGS, dtype=np.float32)[:, None]
        weights -= next((step for step in steps if compute_loss(weights - step) < loss), 0)
    return weights
