// The stand-in's own test: a program that misuses a card in the way that its argument names.
//
// With no argument, it lists each name and the fault that it should get. The one named `nothing` should get none.
#include <cstdio>
#include <functional>
#include <string>
#include <vector>

using Handle = void*;

extern "C" {
int nvrtcCreateProgram(Handle*, const char*, const char*, int, const char**, const char**);
int nvrtcCompileProgram(Handle, int, const char**);
int nvrtcGetPTX(Handle, char*);
int cuModuleLoadData(Handle*, const char*);
int cuModuleGetFunction(Handle*, Handle, const char*);
int cuLaunchKernel(Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle, void**,
                   void**);
int cuStreamCreate(Handle*, unsigned);
int cuStreamSynchronize(Handle);
int cuStreamBeginCapture_v2(Handle, int);
int cuStreamEndCapture(Handle, Handle*);
int cuGraphLaunch(Handle, Handle);
int cuMemAlloc_v2(float**, size_t);
int cuMemAllocHost_v2(float**, size_t);
int cuMemFree_v2(float*);
int cuMemFreeAsync(float*, Handle);
int cuMemcpyHtoDAsync_v2(float*, float*, size_t, Handle);
int cuMemcpyDtoHAsync_v2(float*, float*, size_t, Handle);
}

constexpr size_t THREADS = 64, BYTES = THREADS * sizeof(float);

Handle stream, other_stream;
// The first is written, and the second is not.
float *input, *output, *host;

Handle compile(const std::string& body) {
    std::string source = "#define ENTRY_test\nvoid test(float* in, float* out) { int i = threadIdx.x; " + body + " }";
    Handle program, module, kernel;
    char ptx[4096];
    nvrtcCreateProgram(&program, source.c_str(), nullptr, 0, nullptr, nullptr);
    nvrtcCompileProgram(program, 0, nullptr);
    nvrtcGetPTX(program, ptx);
    cuModuleLoadData(&module, ptx);
    cuModuleGetFunction(&kernel, module, "test");
    return kernel;
}

void launch(Handle kernel) {
    void* arguments[] = {&input, &output};
    cuLaunchKernel(kernel, 1, 1, 1, THREADS, 1, 1, 0, stream, arguments, nullptr);
}

std::function<void()> running(const char* body) {
    return [=] { launch(compile(body)); };
}

std::function<void()> capturing(std::function<void()> calls) {
    return [=] {
        cuStreamBeginCapture_v2(stream, 0);
        calls();
    };
}

void free_while_queued() {
    launch(compile("out[i] = in[i];"));
    cuMemFreeAsync(output, other_stream);
    cuStreamSynchronize(other_stream);
}

void free_under_graph() {
    Handle kernel = compile("out[i] = in[i];"), graph;
    cuStreamBeginCapture_v2(stream, 0);
    launch(kernel);
    cuStreamEndCapture(stream, &graph);
    cuMemFree_v2(output);
    cuGraphLaunch(graph, stream);
}

void read_without_waiting() {
    launch(compile("out[i] = in[i];"));
    cuMemcpyDtoHAsync_v2(host, output, BYTES, other_stream);
    cuStreamSynchronize(other_stream);
}

struct Misuse {
    std::string name, fault;
    std::function<void()> commit;
};

const std::vector<Misuse> MISUSES = {
    {"nothing", "", running("__shared__ float s[64]; s[i] = in[i]; __syncthreads(); out[i] = s[63 - i];")},
    {"read-past-end", "a read out of bounds", running("out[i] = in[i + 1];")},
    {"read-before-start", "out of bounds", running("out[i] = in[i - 1];")},
    {"read-far-away", "out of bounds", running("out[i] = in[i + 1000000];")},
    {"write-past-end", "a write out of bounds", running("out[i + 1] = in[i];")},
    {"read-unwritten", "unwritten", running("if (i != 5) out[i] = 1; __syncthreads(); in[i] = out[i];")},
    {"shared-past-end", "out of bounds", running("__shared__ float s[63]; s[i] = 1; __syncthreads(); out[i] = s[0];")},
    {"misaligned", "misaligned", running("out[i] = *(float*)((char*)in + i);")},
    {"skipped-barrier", "divergent barrier", running("if (i < 40) __syncthreads();")},
    {"two-barriers", "divergent barrier", running("if (i < 40) __syncthreads();\nelse __syncthreads();")},
    {"skipped-shuffle", "divergent barrier", running("if (i % 2) __shfl_sync(-1, i, 0); __syncthreads();")},
    {"free-while-queued", "has been freed", free_while_queued},
    {"free-under-graph", "has been freed", free_under_graph},
    {"change-while-queued", "changed while queued", [] { host[3] += 1; }},
    {"read-without-waiting", "unwritten", read_without_waiting},
    {"allocate-in-capture", "an allocation during a capture", capturing([] { cuMemAlloc_v2(&output, BYTES); })},
    {"read-in-capture", "a read during a capture", capturing([] { cuMemcpyDtoHAsync_v2(host, input, BYTES, stream); })},
    {"wait-in-capture", "a wait during a capture", capturing([] { cuStreamSynchronize(other_stream); })},
};

int main(int argument_count, char** arguments) {
    cuStreamCreate(&stream, 0);
    cuStreamCreate(&other_stream, 0);
    cuMemAlloc_v2(&input, BYTES);
    cuMemAlloc_v2(&output, BYTES);
    cuMemAllocHost_v2(&host, BYTES);
    std::fill_n(host, THREADS, 1.0f);
    cuMemcpyHtoDAsync_v2(input, host, BYTES, stream);
    for (const Misuse& misuse : MISUSES) {
        if (argument_count == 1) printf("%s %s\n", misuse.name.c_str(), misuse.fault.c_str());
        else if (misuse.name == arguments[1]) misuse.commit();
    }
    return cuStreamSynchronize(stream);
}
