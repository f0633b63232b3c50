"""A training script whose options depend on one another.

python examples/options.py --method esd-rtrl --etrace_decay 0.95 --default-float float64
python examples/options.py --etrace_decay 0.95     # an error: it does not apply to bptt
"""

import sciconfig as sc

parser = sc.ArgumentParser(description="Train a recurrent network.", devices="auto")
parser.add_argument("--method", default="bptt", help="bptt, diag, or another online method")
parser.add_argument(
    "--vjp_method",
    choices=["multi-step", "single-step"],
    default="multi-step",
    when=lambda args: args.method != "bptt",
    help="how an online method takes its products; not for bptt",
)
parser.add_argument(
    "--etrace_decay",
    type=float,
    default=0.9,
    when=lambda args: args.method not in ("bptt", "diag"),
    help="the decay of the eligibility trace; not for bptt or diag (default: %(default)s)",
)
args = parser.parse_args()

print(f"method={args.method} vjp_method={args.vjp_method} etrace_decay={args.etrace_decay}")
print(f"on {sc.backend_name} in {sc.default_float()}")
