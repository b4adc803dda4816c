// The driver's calls for streams, events and graphs.
#include "streams.h"

struct Event {
    Stream* stream = nullptr;
    size_t position = 0;
};

extern "C" {

Result cuStreamCreate(Stream** stream, unsigned) {
    LOCKED;
    *stream = &streams.emplace_back(Stream{int(streams.size())});
    return SUCCESS;
}

Result cuEventCreate(Event** event, unsigned) {
    *event = new Event;
    return SUCCESS;
}

Result cuEventDestroy_v2(Event* event) {
    delete event;
    return SUCCESS;
}

Result cuEventRecord(Event* event, Stream* stream) {
    LOCKED;
    if (stream->capture) fault("an event during a capture");
    *event = {stream, stream->end()};
    return SUCCESS;
}

// After a `wait` the stream has nothing to do. After an `overlapped-wait` it still has.
Result cuEventSynchronize(Event* event) {
    LOCKED;
    refuse_during_capture("a wait");
    if (!event->stream) return SUCCESS;
    trace(event->stream->number, event->position == event->stream->end() ? "wait" : "overlapped-wait");
    event->stream->run_until(event->position);
    return SUCCESS;
}

Result cuStreamSynchronize(Stream* stream) {
    Event now;
    cuEventRecord(&now, stream);
    return cuEventSynchronize(&now);
}

Result cuStreamWaitEvent(Stream* stream, Event* event, unsigned) {
    LOCKED;
    if (stream->capture) fault("a wait for another stream during a capture");
    stream->add("dependency", {"a wait", [event = *event] { event.stream->run_until(event.position); }});
    return SUCCESS;
}

Result cuStreamBeginCapture_v2(Stream* stream, int) {
    LOCKED;
    refuse_during_capture("another capture");
    trace(stream->number, "capture");
    stream->capture = new Graph;
    return SUCCESS;
}

Result cuStreamEndCapture(Stream* stream, Graph** graph) {
    LOCKED;
    *graph = stream->capture;
    stream->capture = nullptr;
    return *graph ? SUCCESS : INVALID_VALUE;
}

Result cuGraphGetNodes(Graph* graph, Work** nodes, size_t* count) {
    for (size_t index = 0; nodes && index < *count; index++) nodes[index] = &graph->at(index);
    *count = graph->size();
    return SUCCESS;
}

// CubeCL asks only in order to find allocations, which fault here before they are captured.
Result cuGraphNodeGetType(Work*, int* type) {
    *type = 0;
    return SUCCESS;
}

Result cuGraphInstantiateWithFlags(Graph** executable, Graph* graph, unsigned long) {
    *executable = new Graph(*graph);
    return SUCCESS;
}

Result cuGraphUpload(Graph*, Stream*) { return SUCCESS; }

Result cuGraphLaunch(Graph* executable, Stream* stream) {
    LOCKED;
    if (stream->capture) fault("a graph's launch during a capture");
    trace(stream->number, "launch", "graph");
    stream->queue.insert(stream->queue.end(), executable->begin(), executable->end());
    return SUCCESS;
}

Result cuGraphDestroy(Graph* graph) {
    delete graph;
    return SUCCESS;
}

Result cuGraphExecDestroy(Graph* executable) { return cuGraphDestroy(executable); }
}
