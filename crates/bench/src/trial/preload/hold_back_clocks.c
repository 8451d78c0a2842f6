// Holds every clock back by as many seconds as HOLD_BACK_FILE has bytes, so that shortening the file
// makes time pass at a stroke. libfaketime cannot move the wall clock alone and later both together.
//
// Clocks start behind rather than end ahead because the kernel goes by the true time: a wait for a
// monotonic deadline that is ahead would last that much longer.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = ((__typeof__(&clock_gettime))dlsym(RTLD_NEXT, "clock_gettime"))(clock, time);
    int file = open(getenv("HOLD_BACK_FILE"), O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        time->tv_sec -= lseek(file, 0, SEEK_END);
        close(file);
    }
    return result;
}
