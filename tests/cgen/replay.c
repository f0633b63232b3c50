/* Repeats calls of a kernel from standard input, on buffers of just their size. Each call is the
   counts of its numbers, operands and results, the numbers, the sizes, and the operands. */
#include <stdio.h>

static void in_turn(Task task, void *context, int64_t tasks, int threads) {
  for (int64_t i = 0; i < tasks; i++) task(context, i, (int)(i % threads));
}

static void *take(int64_t bytes) {
  void *memory = malloc(bytes);
  if (fread(memory, 1, bytes, stdin) != (size_t)bytes) exit(2);
  return memory;
}

int main(void) {
  sciconfig_start(in_turn);
  for (int64_t counts[3]; fread(counts, sizeof counts, 1, stdin);) {
    int64_t *numbers = take(8 * counts[0]), all = counts[1] + counts[2], *sizes = take(8 * all);
    void **buffers = malloc(all * sizeof(void *));
    for (int64_t i = 0; i < all; i++) buffers[i] = i < counts[1] ? take(sizes[i]) : malloc(sizes[i]);
    if (sciconfig_run(buffers, numbers)) return 3;
    for (int64_t i = counts[1]; i < all; i++) fwrite(buffers[i], 1, sizes[i], stdout);
  }
  return 0;
}
