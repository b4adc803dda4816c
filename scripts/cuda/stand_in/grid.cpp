// Blocks run one after another, and the threads of a block as coroutines that take turns where they synchronize.
//
// A card promises no order. So blocks are shuffled, and every other one runs its threads backwards: a kernel that lacks
// a barrier, or whose blocks count on each other's order, then gives wrong numbers.
#include "grid.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>

#include "memory.h"
#include "report.h"

extern "C" {
Index threadIdx, blockIdx, blockDim, gridDim;
alignas(128) char stand_in_dynamic_shared[MAX_DYNAMIC_SHARED];

// Saves the registers that a call must keep, and the stack pointer in `from`, and resumes the stack `to`.
__attribute__((visibility("hidden"))) void switch_stacks(void** from, void* to);
}

#ifndef __x86_64__
#error "the stand-in switches stacks in x86-64 assembly"
#endif
constexpr int SAVED_REGISTERS = 6;
asm(R"(
    .pushsection .text
    .hidden switch_stacks
switch_stacks:
    push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx
    pop %rax
    jmp *%rax
    .popsection
)");

namespace {

constexpr unsigned MAX_THREADS = 1024, WARP = 32;
// Not a power of two, or the tops of all stacks would compete for the same lines of the cache.
constexpr size_t STACK_SIZE = (32 << 10) + 704;

enum class State { RUNNABLE, AT_BLOCK_BARRIER, AT_WARP_BARRIER, DONE };

struct Thread {
    void* stack;
    Index index;
    State state;
    // What it gave to the barrier at which it waits.
    int line;
    unsigned mask;
    unsigned long value;
};

Thread threads[MAX_THREADS];
alignas(16) char stacks[MAX_THREADS][STACK_SIZE];
Thread* current;
void* scheduler;
unsigned long lane_values[WARP];

const CompiledKernel* kernel;
void** arguments;

void suspend(State state) {
    current->state = state;
    switch_stacks(&current->stack, scheduler);
}

void run_thread() {
    kernel->run(arguments);
    suspend(State::DONE);
}

unsigned volume(Index size) { return size.x * size.y * size.z; }

Index nth(unsigned number, Index size) { return {number % size.x, number / size.x % size.y, number / size.x / size.y}; }

unsigned in_order(unsigned turn, unsigned count, bool backwards) { return backwards ? count - 1 - turn : turn; }

// Runs a warp until each lane is done or waits for the whole block.
void run_warp(Thread* lanes, unsigned count, bool backwards) {
    for (;;) {
        unsigned waiting = 0, alive = 0, expected = 0;
        for (unsigned turn = 0; turn < count; turn++) {
            unsigned lane = in_order(turn, count, backwards);
            current = lanes + lane;
            if (current->state == State::RUNNABLE) {
                threadIdx = current->index;
                switch_stacks(&scheduler, current->stack);
            }
            alive |= unsigned(current->state != State::DONE) << lane;
            if (current->state != State::AT_WARP_BARRIER) continue;
            waiting |= 1u << lane;
            expected |= current->mask;
        }
        if (!waiting) return;
        if ((expected & alive) != waiting) fault("a divergent barrier: lanes %x wait for %x", waiting, expected);
        for (unsigned lane = 0; lane < WARP; lane++) {
            bool is_waiting = waiting >> lane & 1;
            lane_values[lane] = is_waiting ? lanes[lane].value : ~0ul;
            if (is_waiting) lanes[lane].state = State::RUNNABLE;
        }
    }
}

void run_as_coroutines(unsigned count, bool backwards) {
    for (unsigned number = 0; number < count; number++) {
        // A function starts with its stack pointer 8 bytes past a multiple of 16.
        void** top = reinterpret_cast<void**>(stacks[number] + STACK_SIZE) - 2;
        *top = reinterpret_cast<void*>(run_thread);
        threads[number].stack = top - SAVED_REGISTERS;
        threads[number].state = State::RUNNABLE;
    }
    for (unsigned warps = (count + WARP - 1) / WARP;;) {
        for (unsigned turn = 0; turn < warps; turn++) {
            unsigned first = in_order(turn, warps, backwards) * WARP;
            run_warp(threads + first, std::min(WARP, count - first), backwards);
        }
        Thread leader = threads[0];
        for (Thread* thread = threads; thread < threads + count; thread++) {
            if (thread->state != leader.state || (leader.state != State::DONE && thread->line != leader.line))
                fault("a divergent barrier: threads 0 and %td of a block do not meet", thread - threads);
            thread->state = State::RUNNABLE;
        }
        if (leader.state == State::DONE) return;
    }
}

void run_in_turn(unsigned count, bool backwards) {
    for (unsigned turn = 0; turn < count; turn++) {
        threadIdx = threads[in_order(turn, count, backwards)].index;
        kernel->run(arguments);
    }
}

}  // namespace

void stand_in_sync_block(int line) {
    current->line = line;
    suspend(State::AT_BLOCK_BARRIER);
}

const unsigned long* stand_in_sync_warp(unsigned mask, unsigned long value) {
    current->mask = mask;
    current->value = value;
    suspend(State::AT_WARP_BARRIER);
    return lane_values;
}

void Launch::execute() {
    static std::minstd_rand rng;
    static bool backwards = false;
    std::vector<void*> addresses;
    for (std::vector<char>& bytes : arguments) {
        bool is_pointer = kernel->parameters[addresses.size()].is_pointer;
        char* pointer = is_pointer ? *reinterpret_cast<char**>(&bytes[0]) : nullptr;
        if (pointer) memory::check_bounds(pointer, 0, "a use");
        addresses.push_back(&bytes[0]);
    }
    ::kernel = kernel;
    ::arguments = addresses.data();
    memory::may_read_unwritten = kernel->habits.only_copies;
    gridDim = grid;
    blockDim = block;
    for (unsigned number = 0; number < volume(block); number++) threads[number].index = nth(number, block);

    std::vector<unsigned> order(volume(grid));
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), rng);
    for (unsigned number : order) {
        blockIdx = nth(number, grid);
        backwards = !backwards;
        // Shared memory that is read before it is written gives NaN.
        memset(kernel->shared_start, 0xff, kernel->shared_end - kernel->shared_start);
        memset(stand_in_dynamic_shared, 0xff, dynamic_shared);
        (kernel->habits.synchronizes ? run_as_coroutines : run_in_turn)(volume(block), backwards);
    }
    memory::may_read_unwritten = false;
}
