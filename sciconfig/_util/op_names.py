# Written by scripts/generate from the op table.
"""The ops of each namespace, to list them without importing NumPy."""

OP_NAMES = {
    "xp": """
        __array_namespace_info__ abs acos acosh add all any arange argmax argmin argsort asarray
        asin asinh astype atan atan2 atanh bitwise_and bitwise_invert bitwise_left_shift bitwise_or
        bitwise_right_shift bitwise_xor broadcast_arrays broadcast_shapes broadcast_to can_cast ceil
        clip concat conj copysign cos cosh count_nonzero cumulative_prod cumulative_sum diff divide
        einsum empty empty_like equal exp expand_dims expm1 eye finfo flip floor floor_divide
        from_dlpack full full_like greater greater_equal hypot iinfo imag interp isdtype isfinite
        isin isinf isnan less less_equal linspace log log10 log1p log2 logaddexp logical_and
        logical_not logical_or logical_xor matmul matrix_transpose max maximum mean meshgrid min
        minimum moveaxis multiply negative nextafter nonzero not_equal ones ones_like pad
        permute_dims positive pow prod real reciprocal remainder repeat reshape result_type roll
        round scatter scatter_add searchsorted segment_sum sign signbit sin sinh sort sqrt square
        squeeze stack std subtract sum take take_along_axis tan tanh tensordot tile top_k tril triu
        trunc unique_all unique_counts unique_inverse unique_values unstack var vecdot where zeros
        zeros_like
    """,
    "xp.linalg": """
        cholesky cross det diagonal eig eigh eigvals eigvalsh expm inv logm lstsq matmul matrix_norm
        matrix_power matrix_rank matrix_transpose outer pinv qr slogdet solve solve_triangular sqrtm
        svd svdvals tensordot trace vecdot vector_norm
    """,
    "xp.fft": """
        fft fftfreq fftn fftshift hfft ifft ifftn ifftshift ihfft irfft irfftn rfft rfftfreq rfftn
    """,
    "xp.nn": """
        average_pool conv conv_transpose elu gelu max_pool relu resize selu sigmoid silu softmax
        softplus
    """,
    "xp.special": """
        betaln digamma erf erfc erfinv expit gamma gammaln i0 i0e i1 i1e j0 j1 log_expit log_ndtr
        log_softmax logit logsumexp ndtr ndtri sinc softmax xlogy y0 y1
    """,
    "backend": """
        Variable abs as_real as_tensor atan2 broadcast_to cast clip concat cos cosh cumsum elu erf
        exp expand_dims eye from_numpy gelu is_gpu_available is_sparse is_tensor
        l1_l2_regularization l1_regularization l2_regularization lgamma log matmul max maximum mean
        min minimum ndim norm ones ones_like pow prod reduce_max reduce_mean reduce_min reduce_prod
        reduce_sum relu reshape reverse roll selu shape sigmoid silu sin sinh size softplus solve
        sparse_dense_matmul sparse_tensor sqrt square squeeze stack stop_gradient sum tanh to_numpy
        transpose where zeros zeros_like
    """,
}
