/* A chain of dense layers, on a block of points at a time, with all its Taylor coefficients.

   Points lie in the lanes, so no width is padded. The reverse pass computes its block again, so
   the work space depends on the layers alone. FORMULAS is generated, and layers.py lays out the
   buffers and the numbers. */

#define FOR(i, n) for (int64_t i = 0; i < (n); i++)
#define ALL(i, n) UNROLLED for (int i = 0; i < (n); i++)
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define POINTS (BLOCK * LANES)

/* The tiles of the two products, which fill 32 registers or 16. */
#if BYTES == 64 || (BYTES == 16 && !defined __x86_64__)
#define WIDE 4
#define HELD 6
#else
#define WIDE 2
#define HELD 3
#endif
#define TALL 6
/* This many weights share a vector of partial sums, each in every GROUP-th lane. */
#define GROUP MIN(4, LANES)

typedef struct {
  const Formula *formula;
  int64_t inputs, outputs;
  /* Its weights and then its tensors, how long each of those is, and its numbers. */
  void *const *operands;
  const int64_t *lengths, *numbers;
  real *packed, *transposed, *scalars;
  /* Places in a task's work space. The sums of the tensors follow those of the weights. */
  int64_t z, h, sums, groups;
} Layer;

typedef struct {
  int64_t points, blocks, tasks, depth, tensors, seeded, wants_inputs;
  Layer *layers;
  void *const *operands, *const *cotangents, *const *results;
  const int64_t *patterns;
  /* A work space has the input first, and the sums last. */
  vec *work;
  int64_t g, sums, size;
} Job;

INLINE real as_real(int64_t number) {
  double value;
  memcpy(&value, &number, sizeof value);
  return (real)value;
}

/* The rows of the next tile. Two tiles of middling height beat a full one and a flat one. */
INLINE int height(int64_t rest, int most) {
  return (int)(rest <= most ? rest : rest < 2 * most ? (rest + 1) / 2 : most);
}

/* Lays out the matrix w[row * down + k * across] in the order in which `product` reads it. */
static void pack(real *to, const real *w, int64_t rows, int64_t depth, int64_t down,
                 int64_t across) {
  for (int64_t row = 0, tall; row < rows; row += tall) {
    tall = height(rows - row, TALL);
    FOR(k, depth) FOR(s, tall) *to++ = w[(row + s) * down + k * across];
  }
}

INLINE void product_tile(int tall, int wide, vec *restrict out, int64_t out_row,
                         const vec *restrict in, int64_t in_row, const real *w, int64_t depth) {
  vec sums[TALL][WIDE];
  ALL(s, tall) ALL(q, wide) sums[s][q] = splat(0);
  for (; depth--; in += in_row, w += tall) ALL(s, tall) ALL(q, wide) sums[s][q] += in[q] * w[s];
  ALL(s, tall) ALL(q, wide) out[s * out_row + q] = sums[s][q];
}

#define CASE(n, tile, ...) case n: tile(n, __VA_ARGS__); break;
#define UP_TO_3(...) CASE(1, __VA_ARGS__) CASE(2, __VA_ARGS__) CASE(3, __VA_ARGS__)
#define UP_TO_6(...) \
  UP_TO_3(__VA_ARGS__) CASE(4, __VA_ARGS__) CASE(5, __VA_ARGS__) CASE(6, __VA_ARGS__)

INLINE void product_panel(int wide, vec *out, int64_t out_row, int64_t rows, const vec *in,
                          int64_t in_row, const real *w, int64_t depth) {
  for (int64_t row = 0, tall; row < rows; row += tall)
    switch (tall = height(rows - row, TALL)) {
      UP_TO_6(product_tile, wide, out + row * out_row, out_row, in, in_row, w + row * depth, depth)
    }
}

/* out = w in, for the first `streams` of each row. */
static __attribute__((noinline)) void product(vec *out, int64_t out_row, int64_t rows,
                                              const vec *in, int64_t in_row, const real *w,
                                              int64_t depth, int64_t streams) {
  int64_t c = 0;
  for (; c + WIDE <= streams * BLOCK; c += WIDE)
    product_panel(WIDE, out + c, out_row, rows, in + c, in_row, w, depth);
  if (BLOCK < WIDE && c < streams * BLOCK)
    product_panel(MIN(BLOCK, WIDE), out + c, out_row, rows, in + c, in_row, w, depth);
}

#define LANES_2(f, ...) f(0, __VA_ARGS__), f(1, __VA_ARGS__)
#define LANES_4(f, ...) LANES_2(f, __VA_ARGS__), f(2, __VA_ARGS__), f(3, __VA_ARGS__)
#define LANES_8(f, ...) \
  LANES_4(f, __VA_ARGS__), f(4, __VA_ARGS__), f(5, __VA_ARGS__), f(6, __VA_ARGS__), \
      f(7, __VA_ARGS__)
#define LANES_16(f, ...) \
  LANES_8(f, __VA_ARGS__), f(8, __VA_ARGS__), f(9, __VA_ARGS__), f(10, __VA_ARGS__), \
      f(11, __VA_ARGS__), f(12, __VA_ARGS__), f(13, __VA_ARGS__), f(14, __VA_ARGS__), \
      f(15, __VA_ARGS__)
#if LANES == 16
#define EACH_LANE LANES_16
#elif LANES == 8
#define EACH_LANE LANES_8
#elif LANES == 4
#define EACH_LANE LANES_4
#else
#define EACH_LANE LANES_2
#endif
#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (bits){__VA_ARGS__})
#endif
#define PICK(lane, bit, set) ((lane & bit ? LANES : 0) + (lane & ~bit) + set)
/* Adds the lanes that differ in one bit: a's go where it is clear, and b's where it is set. */
#define FOLD(a, b, bit) \
  (SHUFFLE(a, b, EACH_LANE(PICK, bit, 0)) + SHUFFLE(a, b, EACH_LANE(PICK, bit, bit)))

INLINE void outer_tile(int held, vec *restrict sums, const Layer *layer, const vec *restrict g,
                       const vec *restrict h, int64_t h_row) {
  const int64_t columns = layer->formula->given * BLOCK, g_row = ROW(layer->formula->given);
  const int64_t inputs = layer->inputs, groups = layer->groups;
  for (int64_t i = 0; i < inputs; i += 4, sums += 4 / GROUP) {
    const vec *rows[4];
    vec a[HELD][4];
    ALL(q, 4) rows[q] = h + MIN(i + q, inputs - 1) * h_row;
    ALL(s, held) ALL(q, 4) a[s][q] = splat(0);
    FOR(c, columns) ALL(s, held) ALL(q, 4) a[s][q] += g[s * g_row + c] * rows[q][c];
    ALL(s, held) {
      vec low = FOLD(a[s][0], a[s][1], 1), high = FOLD(a[s][2], a[s][3], 1);
#if LANES > 2
      sums[s * groups] += FOLD(low, high, 2);
#else
      sums[s * groups] += low;
      sums[s * groups + 1] += high;
#endif
    }
  }
}

/* Adds the gradient of the weights, from the layer's input h and the product's cotangent g. */
static __attribute__((noinline)) void outer(vec *sums, const Layer *layer, const vec *g,
                                            const vec *h, int64_t h_row) {
  const int64_t g_row = ROW(layer->formula->given);
  for (int64_t row = 0, held; row < layer->outputs; row += held)
    switch (held = height(layer->outputs - row, HELD)) {
#if HELD == 6
      UP_TO_6(outer_tile, sums + row * layer->groups, layer, g + row * g_row, h, h_row)
#else
      UP_TO_3(outer_tile, sums + row * layer->groups, layer, g + row * g_row, h, h_row)
#endif
    }
}

typedef real unaligned __attribute__((vector_size(BYTES), aligned(sizeof(real)), may_alias));

#define EXCHANGE(v, bit) \
  ALL(i, LANES) if (bit && !(i & bit)) { \
    const vec a = v[i], b = v[i | bit]; \
    v[i] = SHUFFLE(a, b, EACH_LANE(PICK, bit, 0)); \
    v[i | bit] = SHUFFLE(a, b, EACH_LANE(PICK, bit, bit)); \
  }

/* to[c * to_row + r] = from[r * from_row + c]. A side's last tile overlaps the one before. */
static __attribute__((noinline)) void transpose(real *to, int64_t to_row, const real *from,
                                                int64_t from_row, int64_t rows, int64_t columns) {
  if (rows < LANES || columns < LANES) {
    if (rows > columns) FOR(c, columns) FOR(r, rows) to[c * to_row + r] = from[r * from_row + c];
    else FOR(r, rows) FOR(c, columns) to[c * to_row + r] = from[r * from_row + c];
    return;
  }
  for (int64_t down = 0; down < rows; down += LANES)
    for (int64_t across = 0; across < columns; across += LANES) {
      const int64_t r = MIN(down, rows - LANES), c = MIN(across, columns - LANES);
      vec v[LANES];
      ALL(i, LANES) v[i] = *(const unaligned *)(from + (r + i) * from_row + c);
      EXCHANGE(v, 1) EXCHANGE(v, (2 % LANES)) EXCHANGE(v, (4 % LANES)) EXCHANGE(v, (8 % LANES))
      ALL(i, LANES) *(unaligned *)(to + (c + i) * to_row + r) = v[i];
    }
}

/* Takes a block of a matrix into one stream. Spare lanes repeat a point, or else are zero. */
static void load(vec *to, int64_t to_row, const real *x, int64_t width, int64_t count,
                 int repeats) {
  transpose((real *)to, to_row * LANES, x, width, count, width);
  for (int64_t i = count; i < POINTS; i++)
    FOR(c, width) ((real *)(to + c * to_row))[i] = repeats ? x[c] : 0;
}

static void store(real *y, const vec *from, int64_t from_row, int64_t width, int64_t count) {
  transpose(y, width, (const real *)from, from_row * LANES, width, count);
}

/* The streams of the input that are the same at every point follow those of the operands. */
static void load_patterns(const Job *job, vec *work) {
  const int64_t width = job->layers->inputs, given = job->layers->formula->given;
  const int64_t *number = job->patterns;
  for (int64_t s = job->tensors; s < given; s++)
    FOR(c, width) {
      vec value = splat(as_real(*number++));
      FOR(b, BLOCK) work[c * ROW(given) + AT(s)] = value;
    }
}

static void forward(const Job *job, vec *work, int64_t first, int64_t count) {
  const vec *in = work;
  int64_t width = job->layers->inputs, in_row = ROW(job->layers->formula->given);
  FOR(s, job->tensors)
    load(work + s * BLOCK, in_row, (real *)job->operands[s] + first * width, width, count, 1);
  FOR(d, job->depth) {
    const Layer *layer = job->layers + d;
    const Formula *formula = layer->formula;
    product(work + layer->z, ROW(formula->given), layer->outputs, in, in_row, layer->packed,
            layer->inputs, formula->given);
    formula->forward(layer->outputs, layer->scalars, work + layer->z, work + layer->h);
    in = work + layer->h;
    in_row = ROW(formula->kept);
  }
}

static void forward_task(void *context, int64_t block, int thread) {
  const Job *job = context;
  const Layer *last = job->layers + job->depth - 1;
  const int64_t first = block * POINTS, count = MIN(POINTS, job->points - first);
  vec *work = job->work + thread * job->size;
  load_patterns(job, work);
  forward(job, work, first, count);
  FOR(s, last->formula->results)
    store((real *)job->results[s] + first * last->outputs, work + last->h + s * BLOCK,
          ROW(last->formula->kept), last->outputs, count);
}

static void reverse(const Job *job, vec *work, int64_t first, int64_t count) {
  const Layer *layer = job->layers + job->depth - 1;
  void *const *cotangent = job->cotangents;
  vec *g = work + job->g;
  FOR(s, layer->formula->results) {
    const int is_seeded = job->seeded >> s & 1;
    const real *given = is_seeded ? (real *)*cotangent++ + first * layer->outputs : 0;
    load(g + s * BLOCK, ROW(layer->formula->results), given, layer->outputs, is_seeded * count, 0);
  }
  for (;; layer--) {
    const Formula *formula = layer->formula;
    const int is_first = layer == job->layers;
    const int64_t row = ROW(formula->given);
    vec *z = work + layer->z, *sums = work + layer->sums;
    formula->reverse(layer->outputs, layer->scalars, z, work + layer->h, g,
                     sums + layer->outputs * layer->groups);
    outer(sums, layer, z, is_first ? work : work + layer[-1].h,
          is_first ? row : ROW(layer[-1].formula->kept));
    product(g, row, layer->inputs, z, row, layer->transposed, layer->outputs,
            is_first ? job->wants_inputs * job->tensors : formula->given);
    if (is_first) break;
  }
  FOR(s, job->wants_inputs * job->tensors)
    store((real *)job->results[s] + first * layer->inputs, g + s * BLOCK,
          ROW(layer->formula->given), layer->inputs, count);
}

/* Each task sums a fixed run of blocks, so the bits depend on the count of threads alone. */
static void reverse_task(void *context, int64_t task, int thread) {
  const Job *job = context;
  vec *work = job->work + task * job->size;
  memset(work + job->sums, 0, (size_t)(job->size - job->sums) * sizeof(vec));
  load_patterns(job, work);
  for (int64_t i = task * job->blocks / job->tasks; i < (task + 1) * job->blocks / job->tasks; i++) {
    const int64_t first = i * POINTS, count = MIN(POINTS, job->points - first);
    forward(job, work, first, count);
    reverse(job, work, first, count);
  }
}

INLINE vec over_tasks(const Job *job, int64_t place) {
  vec sum = splat(0);
  FOR(task, job->tasks) sum += job->work[task * job->size + place];
  return sum;
}

static void gradient_task(void *context, int64_t d, int thread) {
  const Job *job = context;
  const Layer *layer = job->layers + d;
  const int64_t outputs = layer->outputs, tensors = layer->formula->tensors;
  const int64_t skipped = job->wants_inputs ? 0 : job->tensors;
  void *const *results = job->results + (layer->operands - job->operands - skipped);
  FOR(o, outputs) FOR(group, layer->groups) {
    vec sum = over_tasks(job, layer->sums + o * layer->groups + group);
    real totals[GROUP] = {0};
    ALL(lane, LANES) totals[lane % GROUP] += sum[lane];
    FOR(q, MIN(GROUP, layer->inputs - group * GROUP))
      ((real *)results[0])[(group * GROUP + q) * outputs + o] = totals[q];
  }
  FOR(t, tensors) {
    real *gradient = results[1 + t];
    memset(gradient, 0, (size_t)layer->lengths[t] * sizeof(real));
    FOR(o, outputs) {
      vec sum = over_tasks(job, layer->sums + outputs * layer->groups + o * tensors + t);
      real total = 0;
      ALL(lane, LANES) total += sum[lane];
      gradient[layer->lengths[t] > 1 ? o : 0] += total;
    }
  }
}

static void prepare_task(void *context, int64_t d, int thread) {
  const Layer *layer = ((const Job *)context)->layers + d;
  const int64_t inputs = layer->inputs, outputs = layer->outputs;
  pack(layer->packed, layer->operands[0], outputs, inputs, 1, outputs);
  if (layer->transposed) pack(layer->transposed, layer->operands[0], inputs, outputs, outputs, 1);
  real *scalar = layer->scalars;
  FOR(o, outputs) {
    FOR(t, layer->formula->tensors)
      *scalar++ = ((real *)layer->operands[1 + t])[layer->lengths[t] > 1 ? o : 0];
    FOR(n, layer->formula->numbers) *scalar++ = as_real(layer->numbers[n]);
  }
}

static void read_layers(Job *job, const int64_t *number) {
  void *const *operand = job->operands + job->tensors;
  FOR(d, job->depth) {
    const Formula *formula = FORMULAS + number[0];
    job->layers[d] = (Layer){.formula = formula, .inputs = number[1], .outputs = number[2],
                             .operands = operand, .lengths = number + 3,
                             .numbers = number + 3 + formula->tensors,
                             .groups = (number[1] + 3) / 4 * 4 / GROUP};
    number += 3 + formula->tensors + formula->numbers;
    operand += 1 + formula->tensors;
  }
  job->patterns = number;
  job->cotangents = operand;
  job->results = operand + __builtin_popcountll((uint64_t)job->seeded);
}

/* The forward pass alone keeps nothing, so its layers share two arrays. */
static void plan_work(Job *job, int is_reverse) {
  int64_t end = job->layers->inputs * ROW(job->layers->formula->given), largest = end;
  FOR(d, job->depth) {
    const Layer *layer = job->layers + d;
    largest = MAX(largest, layer->outputs * ROW(MAX(layer->formula->given, layer->formula->kept)));
  }
  FOR(d, job->depth) {
    Layer *layer = job->layers + d;
    layer->z = end;
    layer->h = end + (is_reverse ? layer->outputs * ROW(layer->formula->given) : largest);
    if (is_reverse) end = layer->h + layer->outputs * ROW(layer->formula->kept);
  }
  job->g = end;
  job->sums = job->size = end + (is_reverse ? 1 : 2) * largest;
  FOR(d, is_reverse * job->depth) {
    Layer *layer = job->layers + d;
    layer->sums = job->size;
    job->size += layer->outputs * (layer->groups + layer->formula->tensors);
  }
}

static int run(void *const *buffers, const int64_t *numbers, int threads) {
  const int is_reverse = numbers[0] != 0;
  Layer layers[numbers[4]];
  Job job = {.seeded = numbers[0], .wants_inputs = numbers[1], .points = numbers[2],
             .tensors = numbers[3], .depth = numbers[4], .layers = layers, .operands = buffers};
  job.blocks = (job.points + POINTS - 1) / POINTS;
  /* A task of one block would spend as long on its sums as on its products. */
  job.tasks = is_reverse ? MIN(threads, (job.blocks + 1) / 2) : threads;
  read_layers(&job, numbers + 5);
  plan_work(&job, is_reverse);

  int64_t reals = 0;
  FOR(d, job.depth)
    reals += layers[d].outputs * ((1 + is_reverse) * layers[d].inputs +
                                  layers[d].formula->tensors + layers[d].formula->numbers);
  /* glibc keeps the memory of malloc for the next call, but not that of posix_memalign. */
  char *memory = malloc((size_t)(job.tasks * job.size + 2) * BYTES + (size_t)reals * sizeof(real));
  if (!memory) return 1;
  job.work = (vec *)(memory + (BYTES - (uintptr_t)memory % BYTES));
  real *next = (real *)(job.work + job.tasks * job.size);
  FOR(d, job.depth) {
    Layer *layer = layers + d;
    layer->packed = next;
    next += layer->inputs * layer->outputs;
    layer->transposed = is_reverse ? next : 0;
    layer->scalars = next += is_reverse * layer->inputs * layer->outputs;
    next += layer->outputs * (layer->formula->tensors + layer->formula->numbers);
  }

  const int64_t waking = 50000; /* Waking the threads costs as much as this many weights. */
  parallel(prepare_task, &job, job.depth, reals > waking ? threads : 1);
  if (is_reverse) {
    parallel(reverse_task, &job, job.tasks, threads);
    parallel(gradient_task, &job, job.depth, reals * job.tasks > waking ? threads : 1);
  } else {
    parallel(forward_task, &job, job.blocks, threads);
  }
  free(memory);
  return 0;
}
