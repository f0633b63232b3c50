/* Just enough of NVML for the real nvidia-ml-py to see PRETEND_GPUS GPUs, with no hardware.
 * GPU i has 16 GiB, or 32 from GPU 4 on, and the free memory in FREE_GIB. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OK = 0, NOT_FOUND = 6, DRIVER_NOT_LOADED = 9, MIG = 100 };
static const unsigned long long GIB = 1ULL << 30, FREE_GIB[] = {2, 12, 5, 14, 1, 3};

static int gpu(void *handle) { return (int)(intptr_t)handle - 1; }

int nvmlInitWithFlags(unsigned flags) { return getenv("PRETEND_GPUS") ? OK : DRIVER_NOT_LOADED; }
int nvmlShutdown(void) { return OK; }

int nvmlDeviceGetCount_v2(unsigned *count) {
    *count = atoi(getenv("PRETEND_GPUS"));
    return OK;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **handle) {
    *handle = (void *)(intptr_t)(index + 1);
    return OK;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, void **handle) {
    *handle = (void *)(intptr_t)(MIG + 1);
    return strcmp(uuid, "MIG-aaaa-1111") ? NOT_FOUND : OK;
}

int nvmlDeviceGetName(void *handle, char *name, unsigned size) {
    snprintf(name, size, "Pretend %d", gpu(handle));
    return OK;
}

int nvmlDeviceGetUUID(void *handle, char *uuid, unsigned size) {
    if (gpu(handle) == MIG) snprintf(uuid, size, "MIG-aaaa-1111");
    else snprintf(uuid, size, "GPU-%dabc0000-1111-2222-3333-444455556666", gpu(handle));
    return OK;
}

int nvmlDeviceGetMemoryInfo(void *handle, unsigned long long memory[3]) {
    int index = gpu(handle);
    memory[0] = (index == MIG ? 4 : index < 4 ? 16 : 32) * GIB;
    memory[1] = (index == MIG ? 4 : FREE_GIB[index]) * GIB;
    memory[2] = memory[0] - memory[1];
    return OK;
}
