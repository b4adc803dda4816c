// What the stand-in tells the outside: faults, and a trace of the driver's calls.
#pragma once

#include <unistd.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>

// The kernel or the copy that is being executed, if any is.
inline const char* running = nullptr;

// Ends the process. A card would give an error at some later call, or only wrong numbers.
[[noreturn]] __attribute__((format(printf, 1, 2))) inline void fault(const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "stand-in fault: ");
    vfprintf(stderr, format, arguments);
    fprintf(stderr, running ? ", in %s\n" : "\n", running);
    _exit(70);
}

// Adds a line to the file that STAND_IN_TRACE names.
inline void trace(int stream, const char* kind, const char* detail = "") {
    static FILE* file = getenv("STAND_IN_TRACE") ? fopen(getenv("STAND_IN_TRACE"), "w") : nullptr;
    if (!file) return;
    fprintf(file, "%d %s %s\n", stream, kind, detail);
    fflush(file);
}

// A number that the environment may give, for the stand-in to pass for another card or toolkit.
inline int setting(const char* name, int otherwise) { return getenv(name) ? atoi(getenv(name)) : otherwise; }
