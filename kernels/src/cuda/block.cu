// What the threads of a block do together, and how blocks meet. It precedes every kernel.
//
// Constants: THREADS, SCRATCH_BLOCKS, SCRATCH_SUMS.

#define KERNEL extern "C" __global__ void __launch_bounds__(THREADS)

// Marks a function that touches only registers and shared memory, so that a memory checker can pass it over.
#ifndef ON_CHIP
#define ON_CHIP __device__ __forceinline__
#endif

// Where blocks leave partial sums for the last of them to add up. It has two halves, for two products in one launch.
struct Scratch {
    // Each is 0 between launches.
    unsigned counters[2][SCRATCH_BLOCKS];
    float sums[2][SCRATCH_SUMS];
};

// The thread's number in the whole grid.
__device__ inline unsigned thread_number() { return blockIdx.x * THREADS + threadIdx.x; }

// Gives every thread the sum of its block's values, added in a fixed order.
__device__ inline float block_sum(float value) {
    __shared__ float sums[THREADS];
    // An earlier call's result may still be being read.
    __syncthreads();
    sums[threadIdx.x] = value;
    for (int half = THREADS / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    }
    __syncthreads();
    return sums[0];
}

// Whether this is the last of `blocks` to get here. If so, it sees all that they wrote, provided that it reads with
// `__ldcg`, which passes its own cache by. The counter wraps round to 0.
__device__ inline bool is_last_block(unsigned* counter, unsigned blocks) {
    __shared__ bool is_last;
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) {
        is_last = atomicInc(counter, blocks - 1) == blocks - 1;
        __threadfence();
    }
    __syncthreads();
    return is_last;
}
