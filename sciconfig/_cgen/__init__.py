"""Generated C kernels: their sources, and the way from a source to a call on tensors.

``launch`` is the door. It gives a source to ``compiler``, which keeps its results in the user's
``cache``, and has the backend's ``kernels`` module call it. ``kernel.h`` says what a source must
define, and ``pool.c`` runs its tasks on several threads.
"""
