// The norm of all gradients, and Adam's step.
//
// Constants: THREADS.

// Gives every thread the sum of its block's values, added in a fixed order.
__device__ inline float block_sum(float value) {
    __shared__ float sums[THREADS];
    sums[threadIdx.x] = value;
    for (int half = THREADS / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    }
    __syncthreads();
    return sums[0];
}

struct Run {
    unsigned len, first_part;
};

#ifdef ENTRY_sum_squares
// Each block writes one part.
KERNEL sum_squares(const float* values, float* parts, Run run) {
    float sum = 0.0f;
#pragma unroll 4
    for (unsigned index = blockIdx.x * THREADS + threadIdx.x; index < run.len; index += gridDim.x * THREADS)
        sum += values[index] * values[index];
    sum = block_sum(sum);
    if (threadIdx.x == 0) parts[run.first_part + blockIdx.x] = sum;
}
#endif

#ifdef ENTRY_root_of_sum
KERNEL root_of_sum(const float* parts, float* root, Run run) {
    float sum = 0.0f;
    for (unsigned index = threadIdx.x; index < run.len; index += THREADS) sum += parts[run.first_part + index];
    sum = block_sum(sum);
    if (threadIdx.x == 0) *root = sqrtf(sum);
}
#endif

#ifdef ENTRY_adam
struct Factors {
    unsigned len;
    float norm_limit, first_share, second_share, step, epsilon;
};

KERNEL adam(const float* weights, const float* firsts, const float* seconds, const float* gradients, const float* norm,
            float* new_weights, float* new_firsts, float* new_seconds, Factors factors) {
    unsigned index = blockIdx.x * THREADS + threadIdx.x;
    if (index >= factors.len) return;
    float gradient = gradients[index] * fminf(factors.norm_limit / (*norm + 1e-6f), 1.0f);
    float first = firsts[index] + factors.first_share * (gradient - firsts[index]);
    float second = seconds[index] + factors.second_share * (gradient * gradient - seconds[index]);
    new_weights[index] = weights[index] - factors.step * first / (sqrtf(second) + factors.epsilon);
    new_firsts[index] = first;
    new_seconds[index] = second;
}
#endif
