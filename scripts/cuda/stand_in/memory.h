// The card's memory, which knows of each byte whether it is allocated and whether it has been written.
#pragma once

#include <cstddef>

namespace memory {

// For the kernel that is running.
inline bool may_read_unwritten = false;

char* allocate(size_t size);
void release(char* start);

// Each of these faults unless all the bytes lie in one allocation.
void check_bounds(const char* start, size_t size, const char* access);
void check_read(const char* start, size_t size);
void note_write(char* start, size_t size);
// Bytes that have not been written may be copied, and stay so.
void copy(char* target, const char* source, size_t size);

}  // namespace memory
