"""Every derivative that is wanted, from one pass of truncated Taylor coefficients.

The function runs once, on real tensors, while the backend's recorder describes it (``reader``,
``calls``, ``eager_tracer``). ``basis`` finds the fewest derivatives that must be carried, and
``sweep`` takes them through the record by ``jet_rules``, after a ``plan`` for its ``outline``. An
elementwise op's share is worked out once on ``expressions``, and kept as one of the ``programs``.
If any op on the way from the points to the result has no rule, ``method`` nests derivatives.

On a CPU, ``layer_chains`` finds the dense layers in the record, and ``layer_kernel`` runs them as
one generated kernel, with the ``layer_formulas`` for their activations.
"""
