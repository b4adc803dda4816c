// A stand-in for libcuda, which executes kernels on the CPU: here are its calls for the card, modules and launches.
//
// STAND_IN_CARDS, STAND_IN_CAPABILITY (90 for 9.0) and STAND_IN_DRIVER (13000 for 13.0) say what it passes for.
#include <dlfcn.h>

#include <cstring>

#include "grid.h"
#include "streams.h"

namespace {

constexpr unsigned MAX_THREADS = 1024, MAX_GRID_SIDE = 65535, MAX_ARGUMENT_BYTES = 4096;

int driver_version() { return setting("STAND_IN_DRIVER", 13000); }

// What the stand-in's NVRTC gives in the place of PTX.
struct Ptx {
    int toolkit_version = 0;
    char library[4096] = "";
};

}  // namespace

extern "C" {

Result cuInit(unsigned) { return setting("STAND_IN_CARDS", 1) > 0 ? SUCCESS : NO_DEVICE; }

Result cuDriverGetVersion(int* version) {
    *version = driver_version();
    return SUCCESS;
}

Result cuGetErrorName(int, const char** name) {
    *name = "an error of the stand-in";
    return SUCCESS;
}

Result cuGetErrorString(int error, const char** text) { return cuGetErrorName(error, text); }

Result cuDeviceGetCount(int* count) {
    *count = setting("STAND_IN_CARDS", 1);
    return SUCCESS;
}

Result cuDeviceGet(int* device, int number) {
    *device = number;
    return SUCCESS;
}

Result cuDeviceGetName(char* name, int size, int) {
    snprintf(name, size, "Stand-in");
    return SUCCESS;
}

Result cuDeviceGetPCIBusId(char*, int, int) { return INVALID_VALUE; }

Result cuDeviceTotalMem_v2(size_t* bytes, int) {
    *bytes = 8ul << 30;
    return SUCCESS;
}

// The numbers are those of `CUdevice_attribute`.
Result cuDeviceGetAttribute(int* value, int attribute, int) {
    switch (attribute) {
        case 1 ... 3: *value = MAX_THREADS; break;
        case 4: *value = 64; break;  // A block's depth.
        case 5: *value = 0x7fffffff; break;  // A grid's width.
        case 6 ... 7: *value = MAX_GRID_SIDE; break;
        case 10: *value = 32; break;  // Lanes in a warp.
        case 16: *value = 132; break;  // Multiprocessors.
        case 75: *value = setting("STAND_IN_CAPABILITY", 90) / 10; break;
        case 76: *value = setting("STAND_IN_CAPABILITY", 90) % 10; break;
        case 97: *value = MAX_DYNAMIC_SHARED; break;
        default: return INVALID_VALUE;
    }
    return SUCCESS;
}

Result cuDevicePrimaryCtxRetain(void** context, int) {
    *context = &driver_lock;
    return SUCCESS;
}

Result cuCtxSetCurrent(void*) { return SUCCESS; }

Result cuModuleLoadData(void** module, const char* image) {
    LOCKED;
    refuse_during_capture("loading a kernel");
    Ptx ptx;
    if (sscanf(image, "%d %4095[^\n]", &ptx.toolkit_version, ptx.library) != 2) return INVALID_VALUE;
    if (ptx.toolkit_version > driver_version()) return UNSUPPORTED_PTX_VERSION;
    *module = dlopen(ptx.library, RTLD_NOW);
    if (!*module) fault("%s", dlerror());
    return SUCCESS;
}

Result cuModuleGetFunction(const CompiledKernel** kernel, void* module, const char* name) {
    *kernel = static_cast<const CompiledKernel*>(dlsym(module, "stand_in_kernel"));
    return strcmp((*kernel)->name, name) == 0 ? SUCCESS : INVALID_VALUE;
}

Result cuFuncSetAttribute(const CompiledKernel*, int, int) { return SUCCESS; }

Result cuLaunchKernel(const CompiledKernel* kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                      unsigned block_y, unsigned block_z, unsigned shared, Stream* stream, char** arguments, void**) {
    LOCKED;
    Launch launch{kernel, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared, {}};
    size_t argument_bytes = 0;
    for (unsigned place = 0; place < kernel->parameter_count; place++) {
        launch.arguments.emplace_back(arguments[place], arguments[place] + kernel->parameters[place].size);
        argument_bytes += kernel->parameters[place].size;
    }
    unsigned threads = block_x * block_y * block_z;
    bool is_empty = threads == 0 || grid_x == 0 || grid_y == 0 || grid_z == 0;
    bool is_too_large = threads > MAX_THREADS || grid_y > MAX_GRID_SIDE || grid_z > MAX_GRID_SIDE;
    if (is_empty || is_too_large || shared > MAX_DYNAMIC_SHARED || argument_bytes > MAX_ARGUMENT_BYTES)
        fault("a launch of %s is outside a card's limits", kernel->name);
    stream->add("launch", {kernel->name, [launch]() mutable { launch.execute(); }});
    return SUCCESS;
}
}
