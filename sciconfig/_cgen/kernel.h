/* Stands before the source of each kernel, which defines `run`. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* A wrapper may add its flags after ours, and Intel's classic icc reorders sums by default. */
#if defined __FAST_MATH__ || defined __ASSOCIATIVE_MATH__ || defined __INTEL_COMPILER
#error "fast math is on, and would give wrong numbers"
#endif

/* `thread` is below the count of threads, and no two running tasks of one call share it. Which
   thread gets which task varies, so a result must depend on `index` alone. */
typedef void (*Task)(void *context, int64_t index, int thread);
typedef void (*Parallel)(Task task, void *context, int64_t tasks, int threads);

/* Runs the tasks, and returns when all have ended. */
static Parallel parallel;

/* `buffers` has the operands and then the results, each in row-major order, and aligned for its
   dtype only. It writes all of each result, and returns 0, or 1 if it is out of memory. */
static int run(void *const *buffers, const int64_t *numbers, int threads);

void sciconfig_start(Parallel given) { parallel = given; }

int sciconfig_run(void *const *buffers, const int64_t *numbers) {
  return run(buffers, numbers + 1, (int)numbers[0]);
}
