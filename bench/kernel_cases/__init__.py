"""Every kernel beside its NumPy reference, for the tests and for kernels.py."""

from collections.abc import Callable

from kernel_cases import (
    angles,
    local_gaussian,
    mixtures,
    network,
    onsets,
    permutation,
    spatial,
    wpe,
)
from kernel_cases.case import Case, Problem

CASES: dict[str, Callable[[Problem], Case]] = {
    "pack": spatial.pack,
    "unpack": spatial.unpack,
    "covariances": spatial.covariances,
    "whitening": spatial.whitening,
    "transform": spatial.transform,
    "power_shares": spatial.power_shares,
    "share_rest": spatial.share_rest,
    "apply_masks": spatial.apply_masks,
    "find_onsets": onsets.find_onsets,
    "frame_similarity": onsets.frame_similarity,
    "class_evidence": onsets.class_evidence,
    "start_fullrank": local_gaussian.start_fullrank,
    "fit_fullrank": local_gaussian.fit_fullrank,
    "wiener": local_gaussian.wiener,
    "fit_angular_gaussian": mixtures.fit_angular_gaussian,
    "fit_watson": mixtures.fit_watson,
    "fit_binwise_watson": mixtures.fit_binwise_watson,
    "fit_orientations": mixtures.fit_orientations,
    "watson_parameters": mixtures.watson_parameters,
    "hermitian_angles": angles.hermitian_angles,
    "histogram_start": angles.histogram_start,
    "kmeans": angles.kmeans,
    "fuzzy_cmeans": angles.fuzzy_cmeans,
    "cosine_masks": angles.cosine_masks,
    "fuzzy_masks": angles.fuzzy_masks,
    "validity_terms": angles.validity_terms,
    "sweep_orders": permutation.sweep_orders,
    "refine_orders": permutation.refine_orders,
    "match_orders": permutation.match_orders,
    "convolve": network.convolve,
    "wpe": wpe.wpe,
}
