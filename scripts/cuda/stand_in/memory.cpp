// Kernels are compiled with AddressSanitizer's checks, but without its library. Each access looks at a shadow byte,
// and calls one of the functions at the end of this file unless that is 0. Here it is 0 only once all 8 bytes that it
// stands for have been written, so most accesses cost three instructions.
#include "memory.h"

#include <signal.h>
#include <sys/mman.h>

#include <cstdint>
#include <cstring>
#include <vector>

#include "report.h"

namespace memory {
namespace {

// Each allocation has a slot of addresses to itself, and lies well within that. So a stray index reaches no other.
// Slots are taken in turn, so a stale pointer reaches none either.
constexpr size_t SLOTS = 1 << 13, SLOT_SIZE = 1ul << 32, MARGIN = 1ul << 30;
// As in `compile-kernel`.
constexpr size_t SHADOW_OFFSET = 0x7fff8000;
constexpr size_t PAGE = 4096;
constexpr uint8_t SUSPECT = 0xff;

struct Allocation {
    size_t size = 0;
    // A bit for each byte.
    std::vector<uint8_t> written;
};

Allocation* const allocations = new Allocation[SLOTS];
char* arena = nullptr;

size_t whole_pages(size_t size) { return (size + PAGE - 1) / PAGE * PAGE; }

uint8_t* shadow_of(const char* address) { return (uint8_t*)(uintptr_t(address) / 8 + SHADOW_OFFSET); }

char* map(void* start, size_t size, int access, int flags) {
    void* mapped = mmap(start, size, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);
    if (mapped == MAP_FAILED) fault("%zu bytes of addresses could not be mapped (%m)", size);
    return static_cast<char*>(mapped);
}

void on_signal(int number) {
    if (running && number == SIGILL) fault("an array's index is out of bounds, or a pointer is misaligned");
    if (running) fault("an access out of bounds, or to a buffer that has been freed");
    signal(number, SIG_DFL);
}

void set_up() {
    map(shadow_of(nullptr), 1ul << 44, PROT_READ | PROT_WRITE, MAP_FIXED_NOREPLACE);
    arena = map(nullptr, SLOTS * SLOT_SIZE, PROT_NONE, 0);
    signal(SIGSEGV, on_signal);
    signal(SIGILL, on_signal);
}

struct Place {
    Allocation& allocation;
    size_t offset;

    bool is_written(size_t byte) const { return allocation.written[(offset + byte) / 8] >> (offset + byte) % 8 & 1; }
};

Place locate(const char* start, size_t size, const char* access) {
    size_t slot = size_t(start - arena) / SLOT_SIZE;
    if (slot >= SLOTS) fault("%s of memory that is not the card's", access);
    Allocation& allocation = allocations[slot];
    if (allocation.size == 0) fault("%s of a buffer that has been freed", access);
    size_t offset = start - (arena + slot * SLOT_SIZE + MARGIN);
    if (offset > allocation.size || size > allocation.size - offset)
        fault("%s out of bounds: %zu bytes at %zd of %zu", access, size, offset, allocation.size);
    return {allocation, offset};
}

}  // namespace

char* allocate(size_t size) {
    static size_t slot = 0;
    if (!arena) set_up();
    if (size == 0 || size > SLOT_SIZE - 2 * MARGIN) fault("an allocation of %zu bytes", size);
    for (size_t tries = 0; allocations[slot = (slot + 1) % SLOTS].size != 0; tries++)
        if (tries == SLOTS) fault("more than %zu buffers at once", SLOTS);
    allocations[slot] = {size, std::vector<uint8_t>((size + 7) / 8)};
    char* start = map(arena + slot * SLOT_SIZE + MARGIN, whole_pages(size), PROT_READ | PROT_WRITE, MAP_FIXED);
    memset(shadow_of(start), SUSPECT, whole_pages(size) / 8);
    return start;
}

void release(char* start) {
    auto [allocation, offset] = locate(start, 0, "a release");
    if (offset != 0) fault("a release of the middle of a buffer");
    map(start, whole_pages(allocation.size), PROT_NONE, MAP_FIXED);
    madvise(shadow_of(start), whole_pages(allocation.size) / 8, MADV_DONTNEED);
    allocation = {};
}

void check_bounds(const char* start, size_t size, const char* access) { locate(start, size, access); }

void check_read(const char* start, size_t size) {
    Place place = locate(start, size, "a read");
    for (size_t byte = 0; byte < size && !may_read_unwritten; byte++)
        if (!place.is_written(byte))
            fault("a read of unwritten memory: byte %zu of %zu", place.offset + byte, place.allocation.size);
}

void note_write(char* start, size_t size) {
    auto [allocation, offset] = locate(start, size, "a write");
    for (size_t byte = 0; byte < size;) {
        size_t first_bit = (offset + byte) % 8;
        size_t bits = std::min(8 - first_bit, size - byte);
        uint8_t& written = allocation.written[(offset + byte) / 8];
        written |= ((1 << bits) - 1) << first_bit;
        if (written == 0xff) *shadow_of(start + byte) = 0;
        byte += bits;
    }
}

void copy(char* target, const char* source, size_t size) {
    Place from = locate(source, size, "a read");
    check_bounds(target, size, "a write");
    memcpy(target, source, size);
    for (size_t byte = 0; byte < size; byte++)
        if (from.is_written(byte)) note_write(target + byte, 1);
}

}  // namespace memory

#define SUSPECT_ACCESSES(size)                                                                                  \
    extern "C" void __asan_report_load##size##_noabort(char* start) { memory::check_read(start, size); }        \
    extern "C" void __asan_report_store##size##_noabort(char* start) { memory::note_write(start, size); }
SUSPECT_ACCESSES(1) SUSPECT_ACCESSES(2) SUSPECT_ACCESSES(4) SUSPECT_ACCESSES(8) SUSPECT_ACCESSES(16)
extern "C" void __asan_report_load_n_noabort(char* start, size_t size) { memory::check_read(start, size); }
extern "C" void __asan_report_store_n_noabort(char* start, size_t size) { memory::note_write(start, size); }
extern "C" void __asan_handle_no_return() {}
