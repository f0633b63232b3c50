/* Vectors of `real` in the compiler's own types, and the elementary functions of them, each within
   a few ulps. DOUBLE is 0 or 1. A test sets BYTES, to take another processor's path. */
#include <math.h>

#ifndef BYTES
#if defined __AVX512F__
#define BYTES 64
#elif defined __AVX2__
#define BYTES 32
#else
#define BYTES 16
#endif
#endif

#if DOUBLE
typedef double real;
typedef uint64_t word;
#define BY_TYPE(single, double) (double)
#else
typedef float real;
typedef uint32_t word;
#define BY_TYPE(single, double) (single)
#endif
#define LANES (BYTES / BY_TYPE(4, 8))
#define FRACTION_BITS BY_TYPE(23, 52)
#define SIGN ((word)1 << BY_TYPE(31, 63))
#define REAL(single, double) ((real)BY_TYPE(single, double))
/* Adding it rounds to an integer, which then stands in the lowest bits. */
#define ROUNDER REAL(0x1.8p23, 0x1.8p52)

typedef real vec __attribute__((vector_size(BYTES)));
typedef word bits __attribute__((vector_size(BYTES)));

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 32")

INLINE vec splat(real x) { return x - (vec){0}; }

#define WHERE(condition, a, b) blend((bits)(condition), a, b)
INLINE vec blend(bits mask, vec a, vec b) { return (vec)((mask & (bits)a) | (~mask & (bits)b)); }

INLINE vec magnitude(vec x) { return (vec)((bits)x & ~SIGN); }
INLINE vec with_sign(vec size, vec x) { return (vec)((bits)size | ((bits)x & SIGN)); }
/* Both keep a NaN. */
INLINE vec at_most(vec x, real top) { return WHERE(x > top, splat(top), x); }
INLINE vec at_least(vec x, real bottom) { return WHERE(x < bottom, splat(bottom), x); }

/* The sum of terms[k * step] * x ** k. */
INLINE vec polynomial(vec x, const double *terms, int step, int count) {
  vec sum = splat((real)terms[(count - 1) * step]);
  UNROLLED for (int k = count - 2; k >= 0; k--) sum = sum * x + (real)terms[k * step];
  return sum;
}

static const double OVER_FACTORIAL[] = {
    1., 1., 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040, 1. / 40320, 1. / 362880,
    1. / 3628800, 1. / 39916800, 1. / 479001600, 1. / 6227020800, 1. / 87178291200,
    1. / 1307674368000, 1. / 20922789888000, 1. / 355687428096000};

/* exp(x + small) is 2 ** n * (1 + the result). `rounded` gets n + ROUNDER. */
INLINE vec exp_fraction(vec x, vec small, vec *rounded) {
  *rounded = x * (real)1.4426950408889634 + ROUNDER;
  vec n = *rounded - ROUNDER;
  vec r = x - n * REAL(0x1.62e8p-1, 0x1.62e42fefa4p-1);
  r = r + (n * REAL(0x1.e8082ep-16, 0x1.8432a1b0e2634p-43) + small);
  return r + r * r * polynomial(r, OVER_FACTORIAL + 2, 1, BY_TYPE(6, 12));
}

INLINE vec power_of_two(vec rounded) {
  return (vec)(((bits)rounded << FRACTION_BITS) + (bits)splat(1));
}

INLINE vec exp_of_sum(vec x, vec small) {
  const real limit = REAL(110, 750);
  vec rounded, fraction = exp_fraction(at_most(at_least(x, -limit), limit), small, &rounded);
  /* In two factors, to reach infinity and the subnormal numbers. */
  vec half = (rounded - ROUNDER) * (real)0.5 + ROUNDER;
  return (fraction + 1) * power_of_two(half) * power_of_two(rounded - half + ROUNDER);
}

INLINE vec v_exp(vec x) { return exp_of_sum(x, splat(-0.0)); }

INLINE vec v_tanh(vec x) {
  vec rounded, fraction = exp_fraction(at_most(magnitude(x), 20) * 2, splat(-0.0), &rounded);
  vec scale = power_of_two(rounded), expm1 = scale * fraction + (scale - 1);
  return with_sign(expm1 / (expm1 + 2), x);
}

INLINE vec v_sigmoid(vec x) {
  vec small = v_exp(-magnitude(x));
  return WHERE(x < 0, small, splat(1)) / (1 + small);
}

INLINE vec v_silu(vec x) { return at_least(x, -1000) * v_sigmoid(x); }

INLINE vec v_softplus(vec x) {
  static const double OVER_ODD[] = {
      1. / 3,  1. / 5,  1. / 7,  1. / 9,  1. / 11, 1. / 13, 1. / 15, 1. / 17,
      1. / 19, 1. / 21, 1. / 23, 1. / 25, 1. / 27, 1. / 29, 1. / 31, 1. / 33};
  /* log(1 + t) is 2 atanh(s), and 2 s is t - t s. */
  vec t = v_exp(-magnitude(x)), s = t / (2 + t);
  vec rest = 2 * s * s * polynomial(s * s, OVER_ODD, 1, BY_TYPE(7, 16));
  return at_least(x, 0) + (t - s * (t - rest));
}

INLINE int any(bits mask) {
  uint64_t parts[BYTES / 8], all = 0;
  memcpy(parts, &mask, BYTES);
  UNROLLED for (int i = 0; i < BYTES / 8; i++) all |= parts[i];
  return all != 0;
}

/* Up to here, the products of the first three parts of pi / 2 with a count of them are exact. */
#define FAR REAL(1500, 1.6e6)

static __attribute__((noinline, cold)) vec far_sine(vec y, vec x, int quarters) {
  for (int i = 0; i < LANES; i++)
    if (fabs(x[i]) > FAR) y[i] = (real)(quarters ? cos(x[i]) : sin(x[i]));
  return y;
}

/* sin(x + quarters * pi / 2). */
INLINE vec sine(vec x, int quarters) {
  vec rounded = x * (real)0.6366197723675814 + ROUNDER, n = rounded - ROUNDER;
  vec r = x - n * REAL(0x1.922p+0, 0x1.921fb544p+0);
  r -= n * REAL(-0x1.2afp-18, 0x1.0b4611a6p-34);
  r -= n * REAL(0x1.0b48p-34, 0x1.3198a2ep-69);
  r -= n * REAL(-0x1.ee59dap-50, 0x1.b839a252049c1p-104);
  vec square = -(r * r);
  vec odd = r + r * square * polynomial(square, OVER_FACTORIAL + 3, 2, BY_TYPE(4, 8));
  vec even = polynomial(square, OVER_FACTORIAL, 2, BY_TYPE(6, 9));
  bits turn = (bits)rounded + (word)quarters;
  vec y = (vec)((bits)blend(-(turn & 1), even, odd) ^ ((turn & 2) * (SIGN / 2)));
  return any((bits)(magnitude(x) > FAR)) ? far_sine(y, x, quarters) : y;
}

INLINE vec v_sin(vec x) { return sine(x, 0); }
INLINE vec v_cos(vec x) { return sine(x, 1); }

/* erfc(x * root), for scale = root ** 2, which is a power of two. */
INLINE vec scaled_erfc(vec x, real root, real scale) {
  /* A Chebyshev fit of (1 + 2 a) exp(a * a) erfc(a), in (a - 3) / (a + 3), up to its underflow. */
  static const double FIT[] = {
#if DOUBLE
      1.2530080582697296,      -0.1356211061245807,     -0.047562294353446374,
      0.12964515870270552,     -0.11927366341552853,    0.068308027345804587,
      -0.023770514914233671,   0.0025293917882704452,   0.0018886903120037819,
      -0.00077983203796111152, -0.00010515949033775975, 0.00012509815174864322,
      4.9481478755765391e-06,  -2.0096630875953951e-05, -7.2758757466671833e-07,
      3.4639975323529041e-06,  3.4899197889744293e-07,  -6.0500486239335033e-07,
      -1.3111661375364589e-07, 9.186243026143847e-08,   3.2916343967663199e-08,
      -8.500119502115306e-09,  -4.2101049751191952e-09
#else
      1.25300806,    -0.135621149,  -0.0475623182, 0.129646715,     -0.119271919,   0.0682930291,
      -0.0237946645, 0.00257685652, 0.00200177123, -0.000788120753, -0.000273595999
#endif
  };
  vec size = at_most(magnitude(x), REAL(10.4, 27.3) / root), a = size * root;
  vec high = (vec)((bits)size & ~(word)0 << BY_TYPE(12, 27)); /* Its square is exact. */
  vec gauss = exp_of_sum(high * high * -scale, (high - size) * (high + size) * scale);
  vec tail = polynomial((a - 3) / (a + 3), FIT, 1, BY_TYPE(11, 23)) / (1 + 2 * a) * gauss;
  return WHERE(x < 0, 2 - tail, tail);
}

INLINE vec v_erfc(vec x) { return scaled_erfc(x, 1, 1); }

INLINE vec v_gelu(vec x) {
  return at_least(x, -1000) * (real)0.5 * scaled_erfc(-x, (real)0.7071067811865476, 0.5);
}

INLINE vec v_erf(vec x) {
  vec size = magnitude(x), square = -(x * x), sum = splat(0);
  UNROLLED for (int k = BY_TYPE(10, 17); k > 0; k--)
    sum = (sum + (real)(1.1283791670955126 * OVER_FACTORIAL[k] / (2 * k + 1))) * square;
  vec near = size + size * (sum + (real)0.12837916709551257);
  return with_sign(WHERE(size < 1, near, 1 - v_erfc(size)), x);
}
