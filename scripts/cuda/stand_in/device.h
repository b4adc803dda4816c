// CUDA C++ as plain C++, as far as our kernels and burn's use it. It precedes each kernel's source.
//
// It includes no standard header, since hundreds of kernels are compiled with it.
#pragma once

#include "interface.h"

// The driver sets these before it resumes a thread, so to that thread they are constants.
extern "C" const Index threadIdx, blockIdx, blockDim, gridDim;

#define __global__
#define __device__
#define __host__
#define __grid_constant__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
// Blocks run one after another, so one copy serves all. nvrtc.cpp rewrites `extern __shared__`.
#define __shared__ static
// Checks there would make products several times as slow. A wrong index in such a function gives wrong numbers.
#define ON_CHIP __attribute__((no_sanitize("address", "bounds", "alignment"), noinline))
#define __syncthreads() stand_in_sync_block(__LINE__)

using size_t = unsigned long;

extern "C" float erff(float), expf(float), expm1f(float), logf(float), log1pf(float), powf(float, float), tanhf(float);
#define sqrtf __builtin_sqrtf
#define fabsf __builtin_fabsf
#define fminf __builtin_fminf
#define fmaxf __builtin_fmaxf
#define isnan __builtin_isnan
#define isinf __builtin_isinf

// Only for floats. A kernel that gave one of these a double would not be the same kernel here.
#define OVERLOAD(name) \
    inline float name(float x) { return __builtin_##name##f(x); }
OVERLOAD(exp) OVERLOAD(log) OVERLOAD(log1p) OVERLOAD(sqrt) OVERLOAD(tanh) OVERLOAD(erf) OVERLOAD(floor) OVERLOAD(ceil)
OVERLOAD(trunc) OVERLOAD(rint) OVERLOAD(fabs)
inline float pow(float base, float exponent) { return powf(base, exponent); }
inline float abs(float x) { return fabsf(x); }
inline int abs(int x) { return x < 0 ? -x : x; }
inline unsigned __umulhi(unsigned a, unsigned b) { return size_t(a) * b >> 32; }

template <class T>
T min(T a, T b) {
    return b < a ? b : a;
}
template <class T>
T max(T a, T b) {
    return a < b ? b : a;
}
inline float min(float a, float b) { return fminf(a, b); }
inline float max(float a, float b) { return fmaxf(a, b); }

// Threads take turns only where they synchronize, so these need not be atomic, and there is no cache to pass.
inline void __threadfence() {}
inline float __ldcg(const float* value) { return *value; }
inline unsigned atomicInc(unsigned* counter, unsigned last) {
    unsigned old = *counter;
    *counter = old >= last ? 0 : old + 1;
    return old;
}

// The instructions that burn's kernels spell out.
inline float ptx_max_NaN_f32(float a, float b) { return a != a || b != b ? a + b : fmaxf(a, b); }
inline float ptx_min_NaN_f32(float a, float b) { return a != a || b != b ? a + b : fminf(a, b); }
inline float ptx_atom_relaxed_add(const float* sum, float term) {
    float old = *sum;
    *const_cast<float*>(sum) = old + term;
    return old;
}

namespace stand_in {

inline unsigned lane() { return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % 32; }

// The `value` of another lane of the warp, or its own if there is no such lane.
template <class T>
T shuffle(unsigned mask, T value, unsigned source) {
    unsigned long bits = 0;
    __builtin_memcpy(&bits, &value, sizeof value);
    const unsigned long* lanes = stand_in_sync_warp(mask, bits);
    if (source < 32) __builtin_memcpy(&value, lanes + source, sizeof value);
    return value;
}

template <class T>
constexpr bool IS_POINTER = false;
template <class T>
constexpr bool IS_POINTER<T*> = true;

template <auto KERNEL, class = decltype(KERNEL)>
struct Entry;

template <auto KERNEL, class... Parameters>
struct Entry<KERNEL, void (*)(Parameters...)> {
    static constexpr Parameter PARAMETERS[] = {{sizeof(Parameters), IS_POINTER<Parameters>}...};

    template <size_t... PLACE>
    static void call(void** arguments) {
        KERNEL(*static_cast<Parameters*>(arguments[PLACE])...);
    }

    static constexpr CompiledKernel describe(const char* name, Habits habits, char* start, char* end) {
        constexpr size_t COUNT = sizeof...(Parameters);
        return {name, call<__integer_pack(COUNT)...>, PARAMETERS, COUNT, habits, start, end};
    }
};

}  // namespace stand_in

template <class T>
T __shfl_sync(unsigned mask, T value, unsigned source) {
    return stand_in::shuffle(mask, value, source % 32);
}
template <class T>
T __shfl_xor_sync(unsigned mask, T value, unsigned bits) {
    return stand_in::shuffle(mask, value, stand_in::lane() ^ bits);
}

// The linker's bounds of a library's zeroed variables. A kernel has no others than its shared memory.
extern "C" __attribute__((visibility("hidden"))) char __bss_start[], _end[];

// It follows each kernel's source.
#define STAND_IN_EXPORT(kernel, synchronizes, only_copies)                                   \
    extern "C" __attribute__((visibility("default"))) const CompiledKernel stand_in_kernel = \
        stand_in::Entry<kernel>::describe(#kernel, {synchronizes, only_copies}, __bss_start, _end);
