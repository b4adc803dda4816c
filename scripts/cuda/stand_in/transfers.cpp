// The driver's calls that allocate, free and copy.
#include <cstring>
#include <map>

#include "memory.h"
#include "streams.h"

namespace {

// The size of each block of page-locked host memory, by its start.
std::map<const char*, size_t>& pinned = *new std::map<const char*, size_t>;

bool is_pinned(const char* address) {
    auto after = pinned.upper_bound(address);
    return after != pinned.begin() && address < std::prev(after)->first + std::prev(after)->second;
}

// Rows of bytes that start `pitch` apart.
struct Rows {
    char* start;
    size_t pitch;

    char* operator[](size_t row) const { return start + row * pitch; }
};

// Pageable memory is copied before the call returns. Pinned memory is read when the stream gets there.
Result upload(Rows device, Rows host, size_t width, size_t height, Stream* stream) {
    LOCKED;
    std::vector<char> queued(host[0], host[height - 1] + width);
    bool is_read_later = is_pinned(host.start);
    if (stream->capture && !is_read_later) fault("an upload from pageable memory during a capture");
    stream->add("upload", {"an upload", [=, queued = std::move(queued)] {
        if (is_read_later && !is_pinned(host.start)) fault("a host buffer was freed while queued");
        if (is_read_later && memcmp(host.start, queued.data(), queued.size()))
            fault("a host buffer was changed while queued");
        for (size_t row = 0; row < height; row++) {
            memory::note_write(device[row], width);
            memcpy(device[row], &queued[row * host.pitch], width);
        }
    }});
    return SUCCESS;
}

Result download(Rows host, Rows device, size_t width, size_t height, Stream* stream) {
    LOCKED;
    if (stream->capture) fault("a read during a capture");
    stream->add("download", {"a download", [=] {
        for (size_t row = 0; row < height; row++) {
            memory::check_read(device[row], width);
            memcpy(host[row], device[row], width);
        }
    }});
    if (!is_pinned(host.start)) {
        trace(stream->number, "wait", "pageable");
        stream->run_until(stream->end());
    }
    return SUCCESS;
}

}  // namespace

// CUDA_MEMCPY2D
struct Copy2d {
    struct Side {
        size_t x, y;
        enum { HOST = 1, DEVICE = 2 } type;
        char *host, *device, *array;
        size_t pitch;

        Rows rows() const { return {(type == HOST ? host : device) + y * pitch + x, pitch}; }
    } source, target;
    size_t width, height;
};

extern "C" {

Result cuMemAlloc_v2(char** buffer, size_t size) {
    LOCKED;
    refuse_during_capture("an allocation");
    *buffer = memory::allocate(size);
    return SUCCESS;
}

Result cuMemAllocAsync(char** buffer, size_t size, Stream*) { return cuMemAlloc_v2(buffer, size); }

Result cuMemFree_v2(char* buffer) {
    LOCKED;
    refuse_during_capture("a release");
    wait_for_all_streams();
    memory::release(buffer);
    return SUCCESS;
}

Result cuMemFreeAsync(char* buffer, Stream* stream) {
    LOCKED;
    refuse_during_capture("a release");
    stream->add("release", {"a release", [=] { memory::release(buffer); }});
    return SUCCESS;
}

Result cuMemAllocHost_v2(char** buffer, size_t size) {
    LOCKED;
    refuse_during_capture("an allocation");
    *buffer = static_cast<char*>(aligned_alloc(4096, (size + 4095) / 4096 * 4096));
    pinned[*buffer] = size;
    return SUCCESS;
}

Result cuMemFreeHost(char* buffer) {
    LOCKED;
    refuse_during_capture("a release");
    wait_for_all_streams();
    pinned.erase(buffer);
    free(buffer);
    return SUCCESS;
}

Result cuMemcpyHtoDAsync_v2(char* device, char* host, size_t size, Stream* stream) {
    return upload({device, size}, {host, size}, size, 1, stream);
}

Result cuMemcpyDtoHAsync_v2(char* host, char* device, size_t size, Stream* stream) {
    return download({host, size}, {device, size}, size, 1, stream);
}

Result cuMemcpy2DAsync_v2(const Copy2d* copy, Stream* stream) {
    auto transfer = copy->source.type == Copy2d::Side::HOST ? upload : download;
    return transfer(copy->target.rows(), copy->source.rows(), copy->width, copy->height, stream);
}

Result cuMemcpyDtoDAsync_v2(char* target, char* source, size_t size, Stream* stream) {
    LOCKED;
    stream->add("copy", {"a copy", [=] { memory::copy(target, source, size); }});
    return SUCCESS;
}
}
