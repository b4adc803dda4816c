// What a kernel that was compiled for the CPU and the stand-in's driver know of each other.
#pragma once

struct Index {
    unsigned x, y, z;
};

struct Habits {
    // Whether its threads ever wait for each other.
    bool synchronizes;
    // Whether it only copies a tensor, which burn may do to one that it is still filling.
    bool only_copies;
};

struct Parameter {
    unsigned size;
    bool is_pointer;
};

// Each compiled kernel exports one, as `stand_in_kernel`.
struct CompiledKernel {
    const char* name;
    // Runs one thread. Each argument is given by its address.
    void (*run)(void** arguments);
    const Parameter* parameters;
    unsigned parameter_count;
    Habits habits;
    // The bytes of all its `__shared__` variables.
    char *shared_start, *shared_end;
};

extern "C" {
// The `extern __shared__` memory of the block that is running.
extern char stand_in_dynamic_shared[];
// Returns once all threads of the block have called it from this `line`.
void stand_in_sync_block(int line);
// Gives the `value` of each of the warp's 32 lanes, once all that are in `mask` have called it.
const unsigned long* stand_in_sync_warp(unsigned mask, unsigned long value);
}
