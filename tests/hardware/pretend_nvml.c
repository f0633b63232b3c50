/* Just enough of NVML for the real nvidia-ml-py to see PRETEND_GPUS GPUs, with no hardware.
 * GPU i has 16 GiB, or 32 from GPU 4 on, and the free memory in FREE_GIB.
 * With PRETEND_MIG, each is divided into two instances, at the places 0 and 2 of 3. */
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
    int index = MIG;
    int is_whole = sscanf(uuid, "GPU-%d", &index) == 1;
    *handle = (void *)(intptr_t)(index + 1);
    return is_whole || !strcmp(uuid, "MIG-aaaa-1111") ? OK : NOT_FOUND;
}

int nvmlDeviceGetMaxMigDeviceCount(void *handle, unsigned *count) {
    *count = getenv("PRETEND_MIG") ? 3 : 0;
    return OK;
}

int nvmlDeviceGetMigDeviceHandleByIndex(void *whole, unsigned place, void **handle) {
    *handle = (void *)(intptr_t)(2 * MIG + 10 * gpu(whole) + place + 1);
    return place == 1 ? NOT_FOUND : OK;
}

int nvmlDeviceGetName(void *handle, char *name, unsigned size) {
    snprintf(name, size, "Pretend %d", gpu(handle));
    return OK;
}

int nvmlDeviceGetUUID(void *handle, char *uuid, unsigned size) {
    if (gpu(handle) == MIG) snprintf(uuid, size, "MIG-aaaa-1111");
    else if (gpu(handle) > MIG) snprintf(uuid, size, "MIG-%d-%d", gpu(handle) / 10 % 10, gpu(handle) % 10);
    else snprintf(uuid, size, "GPU-%dabc0000-1111-2222-3333-444455556666", gpu(handle));
    return OK;
}

int nvmlDeviceGetMemoryInfo(void *handle, unsigned long long memory[3]) {
    int index = gpu(handle);
    memory[0] = (index >= MIG ? 4 : index < 4 ? 16 : 32) * GIB;
    memory[1] = (index >= MIG ? 4 : FREE_GIB[index]) * GIB;
    memory[2] = memory[0] - memory[1];
    return OK;
}
