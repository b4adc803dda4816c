// Layer normalisation of rows of WIDTH values, and perhaps a ReLU. Each row has a warp.
//
//     x̂ = (x − mean) / √(variance + ε)     output = x̂ · weight + bias
//
// Constants: WIDTH, RELU and, for the weight's gradient, TILE_ROWS and TILE_COLUMNS.

constexpr int LANES = 32;

struct Rows {
    unsigned count;
    float epsilon;
};

// Gives every lane the mean of `term(column)` over a row.
template <class Term>
__device__ float row_mean(Term term) {
    float sum = 0.0f;
    for (int column = threadIdx.x % LANES; column < WIDTH; column += LANES) sum += term(column);
    for (int distance = LANES / 2; distance > 0; distance /= 2) sum += __shfl_xor_sync(0xffffffffu, sum, distance);
    return sum / WIDTH;
}

// From x to x̂, in one row.
struct Standardise {
    float mean, scale;

    __device__ static Standardise of(const float* row, float epsilon) {
        float mean = row_mean([&](int column) { return row[column]; });
        float variance = row_mean([&](int column) { return (row[column] - mean) * (row[column] - mean); });
        return {mean, 1.0f / sqrtf(variance + epsilon)};
    }

    __device__ float operator()(float value) const { return (value - mean) * scale; }
};

// The gradient before the ReLU.
struct Gradients {
    const float *output, *output_gradient;

    __device__ float at(size_t index) const { return RELU && output[index] <= 0.0f ? 0.0f : output_gradient[index]; }
};

#ifdef ENTRY_layer_norm
KERNEL layer_norm(const float* input, const float* weight, const float* bias, float* output, Rows rows) {
    size_t row = thread_number() / LANES, start = row * WIDTH;
    if (row >= rows.count) return;
    Standardise standardise = Standardise::of(input + start, rows.epsilon);
    for (int column = threadIdx.x % LANES; column < WIDTH; column += LANES) {
        float value = standardise(input[start + column]) * weight[column] + bias[column];
        output[start + column] = RELU && value < 0.0f ? 0.0f : value;
    }
}
#endif

#ifdef ENTRY_layer_norm_input_gradient
// With g the gradient of x̂, that of x is (g − mean(g) − x̂ · mean(g x̂)) / √(variance + ε).
KERNEL layer_norm_input_gradient(const float* input, const float* weight, const float* output,
                                 const float* output_gradient, float* input_gradient, Standardise* of_rows, Rows rows) {
    size_t row = thread_number() / LANES, start = row * WIDTH;
    if (row >= rows.count) return;
    Standardise standardise = Standardise::of(input + start, rows.epsilon);
    Gradients gradients{output, output_gradient};
    auto standard = [&](int column) { return standardise(input[start + column]); };
    auto gradient = [&](int column) { return gradients.at(start + column) * weight[column]; };
    float shift = row_mean(gradient);
    float slope = row_mean([&](int column) { return gradient(column) * standard(column); });
    for (int column = threadIdx.x % LANES; column < WIDTH; column += LANES)
        input_gradient[start + column] = (gradient(column) - shift - standard(column) * slope) * standardise.scale;
    if (threadIdx.x % LANES == 0) of_rows[row] = standardise;
}
#endif

#ifdef ENTRY_layer_norm_weight_gradient
// Sums over all rows, as a product with a row of ones: WIDTH columns for the weight, and then as many for the bias.
struct WeightGradient {
    static constexpr bool LEFT_ALONG_K = true, RIGHT_ALONG_K = false;
    static constexpr int STORED_TOGETHER = 1;
    const float* input;
    const Standardise* of_rows;
    Gradients gradients;
    float *weight, *bias;

    __device__ float left(int, int) const { return 1.0f; }
    __device__ float right(int k, int column) const {
        size_t index = size_t(k) * WIDTH + column % WIDTH;
        return gradients.at(index) * (column < WIDTH ? of_rows[k](input[index]) : 1.0f);
    }
    __device__ void store(int, int column, const float* sums) const {
        (column < WIDTH ? weight : bias)[column % WIDTH] = *sums;
    }
};

KERNEL layer_norm_weight_gradient(const float* input, const Standardise* of_rows, const float* output,
                                  const float* output_gradient, float* weight, float* bias, Scratch* scratch, Cut cut) {
    WeightGradient product{input, of_rows, {output, output_gradient}, weight, bias};
    multiply<TILE_ROWS, TILE_COLUMNS>(product, cut, blockIdx.x, scratch);
}
#endif
