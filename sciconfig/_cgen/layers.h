/* What the generated formulas of layers.c are written in. */

/* A block is BLOCK vectors of points. An array has a row for each feature, and in that row the
   block of each stream: the value, and then the Taylor coefficients. An odd length spreads the
   rows over the sets of the cache. */
#define BLOCK (BYTES == 64 && MOST_STREAMS > 6 ? 2 : 4)
#define ROW(streams) ((streams) * BLOCK + 1)
#define AT(stream) ((stream) * BLOCK + b)

/* The elementwise part of a layer, from the product z to the results h. `p` has a row's scalars. */
typedef struct {
  void (*forward)(int64_t rows, const real *p, const vec *z, vec *h);
  /* From h's cotangents g, it overwrites z with its own, and adds those of the tensors to sums. */
  void (*reverse)(int64_t rows, const real *p, vec *z, const vec *h, const vec *g, vec *sums);
  /* Streams: of z, of the results, and of h, which also keeps values for the reverse. */
  int given, results, kept;
  /* Scalars: entries of operands, such as the bias, and then plain numbers. */
  int tensors, numbers;
} Formula;
