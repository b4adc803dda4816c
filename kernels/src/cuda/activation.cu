// The smooth activation functions. Each element has a thread.
//
// Constants: TANH and ELU. If neither is 1, the function is the exact GELU.

// Φ(x)
__device__ inline float normal_cdf(float x) { return 0.5f * (1.0f + erff(0.70710678f * x)); }

// φ(x)
__device__ inline float normal_density(float x) { return 0.39894228f * expf(-0.5f * x * x); }

#ifdef ENTRY_activation
KERNEL activation(const float* input, float* output, unsigned len) {
    unsigned index = thread_number();
    if (index >= len) return;
    float x = input[index];
    if (TANH) output[index] = tanhf(x);
    else if (ELU) output[index] = x > 0.0f ? x : expm1f(x);
    else output[index] = x * normal_cdf(x);
}
#endif

#ifdef ENTRY_activation_gradient
__device__ inline float slope(float x, float y) {
    if (TANH) return 1.0f - y * y;
    if (ELU) return y > 0.0f ? 1.0f : y + 1.0f;
    return normal_cdf(x) + x * normal_density(x);
}

KERNEL activation_gradient(const float* input, const float* output, const float* output_gradient, float* input_gradient,
                           unsigned len) {
    unsigned index = thread_number();
    if (index < len) input_gradient[index] = output_gradient[index] * slope(input[index], output[index]);
}
#endif
