/* The samplers of random/_samplers.py, with the same bits. random/_generate.py defines WIDE, PIECES
   and the names of the cases. The numbers are the case, the count, a rotation and four parameters. */
#include <float.h>
#include <math.h>

#if WIDE
typedef double Real;
typedef uint64_t Word;
typedef unsigned __int128 Pair;
enum { WIDTH = 64, MANTISSA = 52, BIAS = 1023, LOG_TERMS = 10 };
#define FMA fma
#define EPSILON DBL_EPSILON
#define TINY DBL_MIN
#else
typedef float Real;
typedef uint32_t Word;
typedef uint64_t Pair;
enum { WIDTH = 32, MANTISSA = 23, BIAS = 127, LOG_TERMS = 4 };
#define FMA fmaf
#define EPSILON FLT_EPSILON
#define TINY FLT_MIN
#endif

/* The entries that pass through each stage together, and those of one task. */
enum { CHUNK = 256, TASK = 1 << 15 };
#define EACH for (int i = 0; i < n; i++)

typedef union { Real real; Word word; } Bits;
static const struct { Real start, shift; int count; Real terms[23]; } pieces[] = {PIECES};
static const Real BELOW_ONE = 1 - EPSILON / 2;

#define ROUND(r) a += b, b = (b << r | b >> (32 - r)) ^ a;
#define ODD ROUND(13) ROUND(15) ROUND(26) ROUND(6)
#define EVEN ROUND(17) ROUND(29) ROUND(16) ROUND(24)

static void cipher(const uint32_t *key, uint32_t high, uint32_t low, int n, uint32_t *restrict x0,
                   uint32_t *restrict x1) {
  uint32_t k0 = key[0], k1 = key[1], k2 = k0 ^ k1 ^ 0x1BD11BDA;
  EACH {
    uint32_t a = high + k0, b = low + i + k1;
    ODD a += k1, b += k2 + 1;
    EVEN a += k2, b += k0 + 2;
    ODD a += k0, b += k1 + 3;
    EVEN a += k1, b += k2 + 4;
    ODD x0[i] = a + k2, x1[i] = b + k0 + 5;
  }
}

static void random_bits(const uint32_t *key, uint32_t start, int n, Word *bits) {
  uint32_t x0[CHUNK], x1[CHUNK];
  cipher(key, 0, start, n, x0, x1);
  EACH bits[i] = WIDE ? (uint64_t)x0[i] << 32 | x1[i] : x0[i] ^ x1[i];
}

/* Of a positive normal number. Unlike the C library's, it runs on vectors. */
static inline Real logarithm(Real x) {
  const Bits one = {1}, root = {M_SQRT1_2};
  Bits bits = {x};
  bits.word += one.word - root.word;
  int exponent = (int)(bits.word >> MANTISSA) - BIAS;
  bits.word = (bits.word & (((Word)1 << MANTISSA) - 1)) + root.word;
  Real f = bits.real - 1, s = f / (2 + f), series = 0;
#pragma GCC unroll 16
  for (int k = LOG_TERMS; k; k--) series = (series + (Real)2 / (2 * k + 1)) * (s * s);
  return exponent * (Real)M_LN2 + (f - s * (f - series));
}

static inline Real polynomial(int piece, Real w) {
  Real total = 0;
#pragma GCC unroll 32
  for (int k = 0; k < pieces[piece].count; k++)
    total = total * (w - pieces[piece].shift) + pieces[piece].terms[k];
  return total;
}

static void quantiles(int n, const Real *restrict x, Real *restrict y) {
  Real w[CHUNK];
  EACH {
    w[i] = -logarithm(1 - x[i] * x[i]);
    y[i] = polynomial(0, w[i]) * x[i] * (Real)M_SQRT2;
  }
  EACH if (w[i] >= pieces[1].start) {
    int piece = WIDE && w[i] >= pieces[1 + WIDE].start ? 1 + WIDE : 1;
    y[i] = polynomial(piece, sqrt(w[i])) * x[i] * (Real)M_SQRT2;
  }
}

static inline Real clip(Real x, Real least, Real most) {
  return x < least ? least : x > most ? most : x;
}

static void integers(const uint32_t *key, uint32_t start, int n, Word low, Word span, Word *y) {
  uint32_t x0[3], x1[3];
  Word bits[3][CHUNK], root = (Word)1 << WIDTH / 2;
  cipher(key, 0, 0, 3, x0, x1);
  for (int k = 0; k < 2 + (span > root); k++)
    random_bits((uint32_t[]){x0[k], x1[k]}, start, n, bits[k]);
  if (!span) {
    EACH y[i] = low + bits[1][i];
  } else if (span <= root) {
    EACH y[i] = low + ((Pair)bits[0][i] << WIDTH | bits[1][i]) % span;
  } else EACH {
    Word rest = bits[1][i] % span;
    Pair again = (Pair)bits[0][i] * span + ((Pair)bits[2][i] * span >> WIDTH);
    y[i] = low + (bits[1][i] - rest > -span ? again >> WIDTH : rest);
  }
}

static void fill(const uint32_t *key, const int64_t *numbers, int64_t start, int n, void *result) {
  if (numbers[0] == KEYS) {
    uint32_t x0[CHUNK], x1[CHUNK], *keys = (uint32_t *)result + 2 * start;
    cipher(key, numbers[3], numbers[4] + start, n, x0, x1);
    EACH keys[2 * i] = x0[i], keys[2 * i + 1] = x1[i];
    return;
  }
  if (numbers[0] == INTEGERS)
    return integers(key, start, n, numbers[3], numbers[4], (Word *)result + start);
  if (numbers[0] == BITS) return random_bits(key, start, n, (Word *)result + start);

  double given[4];
  memcpy(given, numbers + 3, sizeof given);
  Real a = given[0], b = given[1], least = given[2], most = given[3];
  Real x[CHUNK], *y = (Real *)result + (numbers[0] == BERNOULLI ? 0 : start);
  Word bits[CHUNK];
  int rotation = numbers[2];
  random_bits(key, start, n, bits);
  if (rotation) EACH bits[i] = bits[i] << rotation | bits[i] >> (WIDTH - rotation);
  EACH x[i] = (Bits){.word = bits[i] >> (WIDTH - MANTISSA) | (Word)BIAS << MANTISSA}.real - 1;
  switch (numbers[0]) {
  case FRACTIONS: EACH y[i] = x[i]; break;
  case UNIFORM: EACH y[i] = FMA(x[i], b, a); break;
  case EXPONENTIAL: EACH y[i] = 0 - logarithm(1 - x[i]); break;
  case GUMBEL: EACH y[i] = -logarithm(-logarithm(x[i] > 0 ? x[i] : TINY)); break;
  case BERNOULLI: EACH((uint8_t *)result)[start + i] = x[i] < a; break;
  case SIGNS: EACH y[i] = x[i] < (Real)0.5 ? 1 : -1; break;
  case NORMAL:
    EACH x[i] = 2 * x[i] - BELOW_ONE;
    quantiles(n, x, y);
    break;
  case TRUNCATED_NORMAL:
    EACH x[i] = clip(FMA(x[i], b, a), -BELOW_ONE, BELOW_ONE);
    quantiles(n, x, y);
    EACH y[i] = clip(y[i], least, most);
  }
}

/* This case takes fractions, and bounds that repeat with a period, in place of a key. */
static void bounds(void *const *buffers, int64_t period, int64_t start, int64_t end) {
  const Real *x = buffers[0], *span = buffers[1], *low = buffers[2];
  Real *y = buffers[3];
  for (int64_t i = start, j = start % period; i < end; i++, j = j + 1 < period ? j + 1 : 0)
    y[i] = FMA(x[i], span[j], low[j]);
}

typedef struct { void *const *buffers; const int64_t *numbers; } Draw;

static void task(void *context, int64_t index, int thread) {
  const Draw *draw = context;
  int64_t end = (index + 1) * TASK < draw->numbers[1] ? (index + 1) * TASK : draw->numbers[1];
  if (draw->numbers[0] == BOUNDS) return bounds(draw->buffers, draw->numbers[2], index * TASK, end);
  for (int64_t start = index * TASK; start < end; start += CHUNK)
    fill(draw->buffers[0], draw->numbers, start, end - start < CHUNK ? end - start : CHUNK,
         draw->buffers[1]);
}

static int run(void *const *buffers, const int64_t *numbers, int threads) {
  Draw draw = {buffers, numbers};
  parallel(task, &draw, (numbers[1] + TASK - 1) / TASK, threads);
  return 0;
}
