// Streams. Work that is queued is executed as late as can be, when the host waits for it or for work that waits for it.
// So whatever lacks a wait sees stale memory every time, where on a card it would do so now and then.
#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <vector>

#include "report.h"

struct Work {
    const char* name;
    std::function<void()> execute;
};

using Graph = std::vector<Work>;

struct Stream {
    int number;
    std::deque<Work> queue = {};
    // How much work has been executed.
    size_t position = 0;
    // Where work goes in place of the queue, during a capture.
    Graph* capture = nullptr;

    size_t end() const { return position + queue.size(); }

    // `kind` is for the trace.
    void add(const char* kind, Work work) {
        if (capture) return capture->push_back(work);
        trace(number, kind, work.name);
        queue.push_back(work);
    }

    void run_until(size_t target) {
        while (position < target) {
            Work work = std::move(queue.front());
            queue.pop_front();
            running = work.name;
            work.execute();
            running = nullptr;
            position++;
        }
    }
};

// Held during each call to the driver.
inline std::mutex driver_lock;
#define LOCKED std::lock_guard locked(driver_lock)

// They outlive the process's static variables, as threads that use them do.
inline std::deque<Stream>& streams = *new std::deque<Stream>;

// A capture in CUDA's global mode forbids some calls on all streams and threads.
inline void refuse_during_capture(const char* call) {
    for (Stream& stream : streams)
        if (stream.capture) fault("%s during a capture", call);
}

// What the driver does before it frees memory outside a stream.
inline void wait_for_all_streams() {
    for (Stream& stream : streams) {
        if (!stream.queue.empty()) trace(stream.number, "wait", "release");
        stream.run_until(stream.end());
    }
}

enum Result { SUCCESS = 0, INVALID_VALUE = 1, NO_DEVICE = 100, UNSUPPORTED_PTX_VERSION = 222 };
