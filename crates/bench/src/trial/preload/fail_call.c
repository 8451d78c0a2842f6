// Fails the FAIL_NTH write or sync under FAIL_DIRECTORY with FAIL_ERRNO, and says so on standard error.
//
// strace can inject errors too, but it counts each thread apart and cannot select by directory.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

static bool fails(const char *call, int fd) {
    static atomic_long calls;
    const char *directory = getenv("FAIL_DIRECTORY");
    char link[32], path[PATH_MAX] = {0};
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof path - 1) < 0 || strncmp(path, directory, strlen(directory)) != 0) {
        return false;
    }
    if (++calls != atol(getenv("FAIL_NTH"))) {
        return false;
    }
    dprintf(STDERR_FILENO, "\ninjected: %s %s\n", call, path);
    errno = atoi(getenv("FAIL_ERRNO"));
    return true;
}

#define UNLESS_IT_FAILS(call, ...) (fails(#call, fd) ? -1 : ((__typeof__(&call))dlsym(RTLD_NEXT, #call))(__VA_ARGS__))

ssize_t write(int fd, const void *bytes, size_t count) {
    return UNLESS_IT_FAILS(write, fd, bytes, count);
}

ssize_t writev(int fd, const struct iovec *parts, int count) {
    return UNLESS_IT_FAILS(writev, fd, parts, count);
}

ssize_t pwrite64(int fd, const void *bytes, size_t count, off64_t offset) {
    return UNLESS_IT_FAILS(pwrite64, fd, bytes, count, offset);
}

int ftruncate64(int fd, off64_t length) {
    return UNLESS_IT_FAILS(ftruncate64, fd, length);
}

int fsync(int fd) {
    return UNLESS_IT_FAILS(fsync, fd);
}

int fdatasync(int fd) {
    return UNLESS_IT_FAILS(fdatasync, fd);
}
