/* The threads that all kernels share. The caller works too, so no task waits for a late thread. */
#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>

typedef void (*Task)(void *context, int64_t index, int thread);
typedef void (*Team)(void (*body)(void *), void *data, unsigned threads, unsigned flags);
typedef int (*BlasTeam)(int threads, void (*body)(void *), void *data, int stride);

typedef struct {
  Task task;
  void *context;
  int64_t tasks, next;
  int joined;
  /* XLA flushes subnormal numbers in its own threads, and a task's bits must not depend on who
     runs it. */
  fenv_t environment;
} Job;

/* A framework's GOMP_parallel. Its threads spin between ops, and would crowd out others. */
static Team team;
/* OpenBLAS's gotoblas_pthread, for the same reason. It starts none beyond its count. */
static BlasTeam blas_team;
static const int *blas_threads;
static pthread_mutex_t in_use = PTHREAD_MUTEX_INITIALIZER, lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t posted = PTHREAD_COND_INITIALIZER, ended = PTHREAD_COND_INITIALIZER;
static Job *current;
static int workers, vacancies, working;

/* About as long as a thread takes to fall asleep and wake. */
enum { SPINS = 100000 };

static void work(void *data) {
  Job *job = data;
  int thread = __atomic_fetch_add(&job->joined, 1, __ATOMIC_RELAXED);
  fenv_t own;
  fegetenv(&own);
  fesetenv(&job->environment);
  for (int64_t i; (i = __atomic_fetch_add(&job->next, 1, __ATOMIC_RELAXED)) < job->tasks;)
    job->task(job->context, i, thread);
  fesetenv(&own);
}

static void *serve(void *unused) {
  pthread_mutex_lock(&lock);
  for (;;) {
    while (!vacancies) pthread_cond_wait(&posted, &lock);
    Job *job = current;
    vacancies--;
    __atomic_fetch_add(&working, 1, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&lock);
    work(job);
    pthread_mutex_lock(&lock);
    if (!__atomic_sub_fetch(&working, 1, __ATOMIC_RELEASE)) pthread_cond_signal(&ended);
  }
  return unused;
}

static void hire(int count) {
  if (workers >= count) return;
  sigset_t all, before; /* Signals are for Python's threads. */
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  for (pthread_t id; workers < count && !pthread_create(&id, 0, serve, 0); workers++)
    pthread_detach(id);
  pthread_sigmask(SIG_SETMASK, &before, 0);
}

static void share(Job *job, int helpers) {
  hire(helpers);
  pthread_mutex_lock(&lock);
  current = job;
  vacancies = helpers;
  pthread_mutex_unlock(&lock);
  pthread_cond_broadcast(&posted);
  work(job);
  pthread_mutex_lock(&lock);
  vacancies = 0;
  pthread_mutex_unlock(&lock);
  for (int i = 0; i < SPINS && __atomic_load_n(&working, __ATOMIC_ACQUIRE); i++) continue;
  pthread_mutex_lock(&lock);
  while (working) pthread_cond_wait(&ended, &lock);
  pthread_mutex_unlock(&lock);
}

void sciconfig_parallel(Task task, void *context, int64_t tasks, int threads) {
  Job job = {.task = task, .context = context, .tasks = tasks};
  fegetenv(&job.environment);
  if (threads > 1 && tasks > 1 && team) {
    team(work, &job, (unsigned)threads, 0); /* A smaller team would make OpenMP end threads. */
  } else if (threads > 1 && tasks > 1 && blas_team && threads <= *blas_threads) {
    blas_team((int)(tasks < threads ? tasks : threads), work, &job, 0);
  } else if (threads > 1 && tasks > 1 && !pthread_mutex_trylock(&in_use)) {
    share(&job, (int)(tasks < threads ? tasks : threads) - 1);
    pthread_mutex_unlock(&in_use);
  } else {
    work(&job);
  }
}

/* A child has none of the threads, and OpenMP would wait for its own for ever. */
static void after_fork(void) {
  team = 0;
  blas_team = 0;
  workers = vacancies = working = 0;
  pthread_mutex_init(&in_use, 0);
  pthread_mutex_init(&lock, 0);
  pthread_cond_init(&posted, 0);
  pthread_cond_init(&ended, 0);
}

void sciconfig_start(Team openmp, BlasTeam blas, const int *count) {
  team = openmp;
  blas_team = count ? blas : 0;
  blas_threads = count;
  pthread_atfork(0, 0, after_fork);
}
