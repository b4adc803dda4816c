// Executing one launch of a kernel.
#pragma once

#include <vector>

#include "interface.h"

// The most shared memory that a launch may ask for.
constexpr unsigned MAX_DYNAMIC_SHARED = 48 << 10;

struct Launch {
    const CompiledKernel* kernel;
    Index grid, block;
    unsigned dynamic_shared;
    // The bytes of each argument, as they were when it was queued.
    std::vector<std::vector<char>> arguments;

    void execute();
};
